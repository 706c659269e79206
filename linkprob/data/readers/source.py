"""From a path to decompressed bytes and decoded text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

lazy from bs4 import UnicodeDammit

from linkprob.data.readers.limits import check_decompressed_size
from linkprob.data.readers.settings import format_remedy
from linkprob.errors import LinkprobError, format_suggestions
from linkprob.validation import PathLike

CHUNK_BYTES = 1 << 20
HEAD_LENGTH = 1 << 14
ZIP_SIGNATURE = b"PK\x03\x04"
COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|zip)$", re.IGNORECASE)

type Decompressor = Callable[[Any], io.BufferedIOBase]

_DECOMPRESSORS: dict[bytes, Decompressor] = {
    rb"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
}
# zipfile raises RuntimeError for an encrypted member.
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_EXTRACT_HINT = "If the file is genuine, decompress it first: uncompressed files have no such limit."


@dataclass(frozen=True)
class Source:
    """A file's decompressed content. `name` is its name without any compression suffix."""

    path: Path
    name: str
    content: bytes
    encoding: str | None = None

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @cached_property
    def text(self) -> str:
        """The decoded content, without byte-order marks and with newline as the only line ending."""
        text = self._decode()
        if text is None or "\0" in text:
            raise LinkprobError(
                f"{self.path} is not text in {self.encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
                f"If it is not a binary file, name its encoding with {format_remedy(encoding='NAME')}."
            )
        return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def head(self) -> str:
        """The start of the text, without leading whitespace."""
        return self.text[:HEAD_LENGTH].lstrip()

    def _decode(self) -> str | None:
        if self.encoding is None:
            decoded = UnicodeDammit(self.content, user_encodings=["utf-8", "cp1252"])
            is_supported = str(decoded.original_encoding).startswith(("utf", "cp1252"))
            return decoded.unicode_markup if is_supported and not decoded.contains_replacement_characters else None
        try:
            return self.content.decode(str(self.encoding))
        except LookupError, UnicodeError:
            return None


def _check_stream_size(path: Path, stream: io.BufferedIOBase, file_size: int) -> None:
    """Decompress and discard `stream`, so that an oversized file is refused without being held in memory."""
    byte_count = 0
    while chunk := stream.read(CHUNK_BYTES):
        byte_count += len(chunk)
        check_decompressed_size(path, byte_count, file_size, _EXTRACT_HINT)


def _is_data_member(member: zipfile.ZipInfo) -> bool:
    is_metadata = member.filename.startswith("__MACOSX/") or Path(member.filename).name.startswith(".")
    return not member.is_dir() and not is_metadata


def _extract_zip(path: Path, content: bytes) -> tuple[str, bytes]:
    """The name and content of the archive's only file. A workbook is checked and returned as it is."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    # zipfile does not bound the output of its other decompressors.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise LinkprobError(f"{path} is a zip archive that uses a method other than deflate. Extract it first.")
    check_decompressed_size(path, sum(member.file_size for member in members), len(content), _EXTRACT_HINT)
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        for member in members:  # fails on the checksum if a member understates its size
            _check_stream_size(path, cast(io.BufferedIOBase, archive.open(member)), len(content))
        return path.name, content
    files = list(filter(_is_data_member, members))
    if len(files) != 1:
        listing = ", ".join(member.filename for member in files[:10])
        raise LinkprobError(f"{path} is a zip archive of {len(files)} files ({listing}). Extract the one to read.")
    with archive.open(files[0]) as stream:
        return Path(files[0].filename).name, stream.read(files[0].file_size)


def _find_decompressor(start: bytes) -> Decompressor | None:
    return next((decompress for signature, decompress in _DECOMPRESSORS.items() if re.match(signature, start)), None)


def _decompress(path: Path, content: bytes) -> tuple[str, bytes]:
    name = COMPRESSION_SUFFIX.sub("", path.name)
    if decompress := _find_decompressor(content):
        _check_stream_size(path, decompress(io.BytesIO(content)), len(content))
        content = decompress(io.BytesIO(content)).read()
    if content.startswith(ZIP_SIGNATURE):
        return _extract_zip(path, content)
    return name, content


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        if not path.exists():
            sibling_names = [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
            raise LinkprobError(f"There is no file {path}.{format_suggestions(path.name, sibling_names)}")
        yield
    except LinkprobError:
        raise
    except _READ_ERRORS as error:
        raise LinkprobError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def open_stream(path: Path, check_size: bool = False) -> Iterator[tuple[io.BufferedReader, Any]]:
    """Yield a file and the binary stream of its content, which is decompressed if it is gzip, bzip2 or xz."""
    with _translate_errors(path), path.open("rb") as file:
        decompress = _find_decompressor(file.peek(16))
        if decompress is not None and check_size:
            _check_stream_size(path, decompress(file), path.stat().st_size)
            file.seek(0)
        yield file, file if decompress is None else decompress(file)


def open_source(path: PathLike, encoding: str | None = None) -> Source:
    """Read a file. gzip, bzip2, xz and zip are recognized by their signatures and decompressed."""
    path = Path(path).expanduser()
    with _translate_errors(path):
        name, content = _decompress(path, path.read_bytes())
    if not content or content.isspace():
        raise LinkprobError(f"{path} is empty.")
    return Source(path, name, content, encoding)
