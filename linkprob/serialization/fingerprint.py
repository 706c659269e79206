"""Hashes of everything that can change a result: settings, data and code."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType

import numpy as np
import scipy
import torch
from torch import Tensor

from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_INSTALL_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
_SCALAR_TYPES = {str, int, float, bool, type(None)}


def _serialize(value: object) -> Iterator[bytes]:
    """Yield bytes that determine `value`. The repr of an array would not, since it omits elements."""
    if isinstance(value, LinkSet | Network):
        yield from _serialize(value.get_contents())
    elif isinstance(value, Tensor):
        yield from _serialize(value.detach().cpu().numpy())
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield from _serialize(value.tolist()) if value.dtype.hasobject else [value.tobytes()]
    elif isinstance(value, Mapping):
        yield from _serialize(list(value.items()))
    elif isinstance(value, set | frozenset):
        yield from _serialize(sorted(value, key=ascii))
    elif isinstance(value, CodeType):
        yield from _serialize([value.co_code, value.co_consts, value.co_names])
    elif isinstance(value, list | tuple) and not set(map(type, value)) <= _SCALAR_TYPES:
        yield b"["
        for item in value:
            yield from _serialize(item)
            yield b","
        yield b"]"
    else:
        yield ascii(value).encode()


def compute_fingerprint(*values: object) -> str:
    """Return a short hash of settings, arrays, data sets, splits and containers of those."""
    digest = hashlib.sha256()
    for chunk in _serialize(values):
        digest.update(chunk)
    return digest.hexdigest()[:16]


@cache
def _compute_library_fingerprint() -> str:
    sources = [path.read_bytes() for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py"))]
    return compute_fingerprint(sources, str(torch.__version__), np.__version__, scipy.__version__)


def _find_source_path(module_name: str) -> Path | None:
    """Locate a module's source without importing it."""
    source_path = getattr(sys.modules.get(module_name), "__file__", None)
    if source_path is None:
        search_path = None
        for name in module_name.split("."):
            spec = PathFinder.find_spec(name, search_path)
            if spec is None:
                return None
            source_path = spec.origin
            search_path = list(spec.submodule_search_locations or [])
    if source_path is None or not source_path.endswith(".py") or not Path(source_path).is_file():
        return None
    return Path(source_path)


def _list_imported_modules(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module_name = resolve_name("." * node.level + (node.module or ""), package)
            yield module_name
            yield from (f"{module_name}.{alias.name}" for alias in node.names)  # these may be submodules


def _collect_user_code(module_name: str, own_package: str, code_by_module: dict[str, object]) -> None:
    """Add the source of a module and of those that it imports. Other installed packages add only their versions."""
    top_level_name = module_name.partition(".")[0]
    if module_name in code_by_module or top_level_name in (*sys.stdlib_module_names, "linkprob", "torch"):
        return
    path = _find_source_path(module_name)
    if path is None:
        return
    if top_level_name != own_package and _INSTALL_DIRECTORY_NAMES.intersection(path.parts):
        code_by_module[top_level_name] = str(getattr(sys.modules.get(top_level_name), "__version__", ""))
        return
    code_by_module[module_name] = source = path.read_bytes()
    package = module_name if path.name == "__init__.py" else module_name.rpartition(".")[0]
    for imported_name in _list_imported_modules(source, package):
        _collect_user_code(imported_name, own_package, code_by_module)


def compute_code_fingerprint(model_class: type) -> str:
    """Return a hash of linkprob's source, the numeric libraries' versions, and any user code behind `model_class`."""
    code_by_module: dict[str, object] = {}
    for owner in model_class.__mro__:
        top_level_name = owner.__module__.partition(".")[0]
        if top_level_name in (*sys.stdlib_module_names, "linkprob", "torch"):
            continue
        _collect_user_code(owner.__module__, top_level_name, code_by_module)
        if owner.__module__ not in code_by_module:  # a notebook has no source file
            members = [*vars(owner).values(), *vars(sys.modules.get(owner.__module__, owner)).values()]
            functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
            code_by_module[owner.__qualname__] = [function.__code__ for function in functions]
    return compute_fingerprint(_compute_library_fingerprint(), model_class.__qualname__, code_by_module)
