"""The syntax of covariate terms, resolved against a network's tables. docs/inference.md lists the forms."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from linkprob.data.network import Network
from linkprob.errors import LinkprobError, TooLargeError, format_setting, format_suggestions

TERM_KINDS = ("difference", "same", "sum", "source", "target")  # a model's state holds indices into this
# The kinds that give a term for each level of a column, and the kind of those terms.
LEVEL_KINDS = {"match": "same", "factor": "sum", "source_factor": "source", "target_factor": "target"}
RECIPROCITY = "reciprocity"
MAX_TERM_COUNT = 200
MAX_CODE_COUNT = 12  # a column with at most this many distinct integers, which repeat, holds categories


class NodeVariable(NamedTuple):
    """Combines one column's values at the two ends of a pair."""

    name: str
    kind: str  # one of TERM_KINDS
    column_name: str
    is_categorical: bool
    values: np.ndarray  # [node_count]; under "same", NaN matches nothing


class PairVariable(NamedTuple):
    """A column of the pair covariates, or the outcome of the reverse pair."""

    name: str
    is_reciprocity: bool = False


type Variable = NodeVariable | PairVariable


class Term(NamedTuple):
    """The product of one or more variables."""

    variables: tuple[Variable, ...]
    is_explicit: bool  # listed by the user, unlike one of a column's levels or an automatic term

    @property
    def name(self) -> str:
        return "*".join(variable.name for variable in self.variables)

    @property
    def is_reciprocity(self) -> bool:
        return any(isinstance(variable, PairVariable) and variable.is_reciprocity for variable in self.variables)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def get_pair_columns(network: Network) -> dict[str, pd.Series]:
    if network.pair_covariates is None:
        return {}
    return {str(name): column for name, column in network.pair_covariates.items() if name not in ("source", "target")}


def _require_term_count(term_count: int, origin: str) -> None:
    if term_count > MAX_TERM_COUNT:
        raise TooLargeError(
            f"{origin} would give {term_count:,} terms, above the limit of {MAX_TERM_COUNT}. Use fewer, or pass a wide "
            f"table as {format_setting('data.features')}, which stack and gcn read."
        )


def _encode_levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each node's index into the sorted levels, or NaN for a missing value, and the levels' names."""
    codes, levels = column.factorize(sort=True)
    names = [str(level).removesuffix(".0") if is_numeric(column) else str(level) for level in levels]
    return np.where(codes < 0, np.nan, codes), names


def _fill_with_mean(values: np.ndarray) -> np.ndarray:
    is_present = ~np.isnan(values)
    return np.where(is_present, values, values[is_present].mean() if is_present.any() else 0)


def _build_level_variable(kind: str, column_name: str, codes: np.ndarray, levels: list[str], code: int) -> NodeVariable:
    if kind == "same":
        values = np.where(codes == code, 0, np.nan)
    else:
        values = _fill_with_mean(np.where(np.isnan(codes), np.nan, codes == code))
    return NodeVariable(f"{kind}:{column_name}={levels[code]}", kind, column_name, True, values)


class TermParser:
    """Resolves the text of terms against the covariates of `network`.

    Attributes:
        notes: How each ambiguous column was read.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        covariates = network.covariates
        self._node_columns = {} if covariates is None else {str(name): column for name, column in covariates.items()}
        self._pair_columns = get_pair_columns(network)
        self.notes: list[str] = []

    def parse(self, texts: Sequence[str] | None) -> list[Term]:
        """Return the terms of `texts` in order, with any reciprocity last. With None, each column gives one."""
        if texts is None:
            _require_term_count(len(self._node_columns) + len(self._pair_columns), "The covariates' columns")
            variables: list[Variable] = [self._build_default_variable(name) for name in self._node_columns]
            variables += map(PairVariable, self._pair_columns)
            return [Term((variable,), is_explicit=False) for variable in variables]
        terms: list[Term] = []
        for text in texts:
            terms += self._parse_product(text)
            _require_term_count(len(terms), f"The covariates up to {text!r}")
        return sorted(terms, key=lambda term: term.is_reciprocity)

    def _parse_product(self, text: str) -> list[Term]:
        columns = self._node_columns.keys() | self._pair_columns.keys()
        kind, _, selector = text.partition(":")
        is_single = text in columns or (selector in columns and "*" not in kind)  # a column's name may contain "*"
        operands = [text] if is_single else [operand.strip() for operand in text.split("*")]
        expansions = [self._parse_operand(operand) for operand in operands]
        term_count = math.prod(map(len, expansions))
        _require_term_count(term_count, repr(text))
        terms = [Term(variables, is_explicit=term_count == 1) for variables in product(*expansions)]
        if len(operands) > 1 and terms[0].is_reciprocity:
            raise LinkprobError(f"{RECIPROCITY} cannot be part of an interaction; got {text!r}.")
        return terms

    def _parse_operand(self, text: str) -> Sequence[Variable]:
        if text in self._pair_columns:
            return [PairVariable(text)]
        if text in self._node_columns:
            return [self._build_default_variable(text)]
        if text == RECIPROCITY:
            if not self._network.directed:
                raise LinkprobError(f"{RECIPROCITY} needs a directed network.")
            return [PairVariable(text, is_reciprocity=True)]

        kind, _, selector = text.partition(":") if ":" in text else ("", "", text)
        name, _, level = (selector, "", None) if selector in self._node_columns else selector.partition("=")
        if name not in self._node_columns:
            suggestions = format_suggestions(name, [*self._node_columns, *self._pair_columns, RECIPROCITY])
            raise LinkprobError(f"The network has no node covariate {name!r}.{suggestions}")
        self._validate_kind(text, kind)
        if kind in LEVEL_KINDS or level is not None:
            return self._build_level_variables(text, kind, name, level)
        return [self._build_variable(kind, name)]

    def _validate_kind(self, text: str, kind: str) -> None:
        kinds = [*TERM_KINDS, *LEVEL_KINDS]
        if kind not in kinds:
            raise LinkprobError(f"The kind of term {text!r} must be one of {', '.join(kinds)}; got {kind!r}.")
        if LEVEL_KINDS.get(kind, kind) in ("source", "target") and self._network.space.is_symmetric:
            replacement = text.replace(kind, "factor" if kind in LEVEL_KINDS else "sum", 1)
            raise LinkprobError(f"{text} needs a directed or bipartite network. Use {replacement}.")

    def _build_level_variables(self, text: str, kind: str, name: str, level: str | None) -> list[NodeVariable]:
        codes, levels = _encode_levels(self._node_columns[name])
        kind = LEVEL_KINDS.get(kind, kind)
        if level is not None:
            if level not in levels:
                raise LinkprobError(f"{name!r} has no level {level!r}.{format_suggestions(level, levels)}")
            return [_build_level_variable(kind, name, codes, levels, levels.index(level))]
        if len(levels) < 2:
            raise LinkprobError(f"{text} needs at least two levels; {name!r} has {len(levels)}.")
        _require_term_count(len(levels), repr(text))
        first_code = 0
        if kind != "same":  # all levels together would be collinear with the intercept
            first_code = 1
            self.notes.append(f"{text} compares each level with {name}={levels[0]}.")
        return [_build_level_variable(kind, name, codes, levels, code) for code in range(first_code, len(levels))]

    def _build_default_variable(self, name: str) -> NodeVariable:
        column = self._node_columns[name]
        if not is_numeric(column):
            return self._build_variable("same", name)
        values = column.dropna().to_numpy(dtype=float)
        distinct_count = len(np.unique(values))
        has_repeated_integers = 1 < distinct_count <= len(values) / 2 and (values == values.round()).all()
        if not has_repeated_integers:
            return self._build_variable("difference", name)
        description = f"{name} holds {distinct_count} distinct integers"
        if distinct_count <= MAX_CODE_COUNT:
            self.notes.append(f"{description}, taken as categories. For a quantity, use difference:{name}.")
            return self._build_variable("same", name)
        self.notes.append(f"{description}, taken as a quantity. For categories, use same:{name}.")
        return self._build_variable("difference", name)

    def _build_variable(self, kind: str, name: str) -> NodeVariable:
        column = self._node_columns[name]
        term = f"{kind}:{name}"
        if kind == "same":
            codes, _ = column.factorize()
            return NodeVariable(term, kind, name, True, np.where(codes < 0, np.nan, codes))
        if not is_numeric(column) and column.dtype.kind != "b":
            raise LinkprobError(f"{term} needs numbers, and {name!r} holds text. Use same:{name} or factor:{name}.")
        values = column.astype(float).to_numpy()
        if np.isinf(values).any():
            raise LinkprobError(f"The node covariate {name!r} holds an infinite value.")
        return NodeVariable(term, kind, name, False, _fill_with_mean(values))
