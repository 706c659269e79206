"""The covariate terms x_ab of a pair, from tables of nodes and of pairs."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from linkprob.data.network import Network, encode_flat_pairs, flatten_pairs
from linkprob.errors import LinkprobError
from linkprob.ops.module import State, StateModule, rename_keys
from linkprob.ops.segments import coalesce_entries, lookup_values, search_sorted_keys
from linkprob.ops.standardizer import Standardizer
from linkprob.prediction.covariate_terms import (
    TERM_KINDS,
    NodeVariable,
    PairVariable,
    Term,
    TermParser,
    Variable,
    get_pair_columns,
    is_numeric,
)
from linkprob.serialization.json_tensor import decode_json, encode_json

# The sample on which the terms are standardized and checked for collinearity.
MAX_SAMPLED_LINK_COUNT = 50_000
SAMPLED_NON_LINK_COUNT = 10_000
MIN_RESIDUAL_VARIANCE = 1e-9  # of a standardized term, given the earlier ones
MIN_NAMED_COEFFICIENT = 1e-4

COMBINERS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "difference": lambda source, target: (source - target).abs(),
    "same": lambda source, target: (source == target).to(source.dtype),
    "sum": torch.add,
    "source": lambda source, _: source,
    "target": lambda _, target: target,
}


class TermLayout(NamedTuple):
    """How the terms are computed from the variables: the rows of `node_values`, then the columns of `pair_values`."""

    variable_indices: list[list[int]]  # each term is the product of these variables
    has_reciprocity: bool  # the last term and the last variable
    notes: list[str]


def _find_redundant_terms(sample: np.ndarray, names: Sequence[str]) -> dict[int, str]:
    """Return the reason for each row of `sample`, [term_count, pair_count], that adds nothing to the earlier rows."""
    stds = sample.std(1)
    is_constant = stds <= np.finfo(float).eps * len(sample.T) * abs(sample).max(1, initial=0)
    standardized = (sample - sample.mean(1, keepdims=True)) / np.where(is_constant, 1, stds)[:, None]
    correlations = standardized @ standardized.T / sample.shape[1]
    reasons = {}
    retained: list[int] = []
    for index in range(len(names)):
        coefficients = np.linalg.solve(correlations[np.ix_(retained, retained)], correlations[retained, index])
        if is_constant[index]:
            reasons[index] = "constant"
        elif 1 - coefficients @ correlations[retained, index] < MIN_RESIDUAL_VARIANCE:
            others = np.compress(abs(coefficients) > MIN_NAMED_COEFFICIENT, retained)
            reasons[index] = f"collinear with {', '.join(names[other] for other in others)}"
        else:
            retained.append(index)
    return reasons


def _multiply_intervals(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack(first.outer(second).aminmax())


def _migrate_to_version_2(state: State) -> State:
    state = rename_keys({"centre": "standardizer.mean"})(state)
    state["standardizer.inverse_std"] = 1 / state.pop("scale")
    return state


def _migrate_to_version_3(state: State) -> State:
    """Each term was one variable."""
    variable_indices = [[index] for index in range(len(state["standardizer.mean"]))]
    return state | {"encoded_layout": encode_json(TermLayout(variable_indices, False, []), state["kinds"].device)}


class CovariateEncoder(StateModule):
    """Computes the standardized terms of pairs, so that one prior and one learning rate suit any unit.

    Attributes:
        node_columns: Whether each node covariate that the terms use is categorical. It is not saved.
    """

    state_migrations: ClassVar = {2: _migrate_to_version_2, 3: _migrate_to_version_3}

    node_values: Tensor  # [node_variable_count, node_count]
    kinds: Tensor  # [node_variable_count], indices into TERM_KINDS
    pair_keys: Tensor  # [listed_pair_count], sorted
    pair_values: Tensor  # [listed_pair_count, pair_variable_count]
    encoded_terms: Tensor
    encoded_layout: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.declare("node_values", "kinds", "pair_keys", "pair_values", "encoded_terms", "encoded_layout")
        self.standardizer = Standardizer()
        self.node_columns: dict[str, bool] = {}

    def fit(self, network: Network, terms: Sequence[str] | None, device: torch.device) -> Self:
        """Store the covariates of `network` that `terms` use.

        Args:
            terms: Such as "age", "same:class", "factor:class*sum:age", "reciprocity" or a pair covariate's name. With
                None, every column gives a term: a difference for quantities and a match for categories.

        Raises:
            LinkprobError: If a listed term is constant or collinear with earlier ones. An automatic term, or one of a
                column's levels, is dropped instead, with a line in `notes`.
        """
        parser = TermParser(network)
        parsed_terms = parser.parse(terms)
        notes = list(dict.fromkeys(parser.notes))
        self._set_terms(network, parsed_terms, notes, device)
        self.standardizer.mean = self.node_values.new_zeros(self.term_count)
        self.standardizer.inverse_std = self.node_values.new_ones(self.term_count)
        if not self.term_count or not network.edge_count:
            return self

        links = network.edge_index[:, :: network.edge_count // MAX_SAMPLED_LINK_COUNT + 1]
        rng = np.random.default_rng(0)
        non_links = network.space.sample_pairs_excluding(network.get_excluded_ids(), SAMPLED_NON_LINK_COUNT, rng)
        pairs = torch.cat([links, non_links], 1).to(device)
        self._set_terms(network, self._drop_redundant_terms(parsed_terms, pairs, notes), notes, device)
        self._fit_standardizer(pairs, links.shape[1])
        return self

    def _set_terms(self, network: Network, terms: Sequence[Term], notes: list[str], device: torch.device) -> None:
        variables = {(type(variable), variable.name): variable for term in terms for variable in term.variables}
        node_variables = [variable for variable in variables.values() if isinstance(variable, NodeVariable)]
        pair_variables = [variable for variable in variables.values() if isinstance(variable, PairVariable)]
        ordered_variables: list[Variable] = [*node_variables, *pair_variables]
        keys = [(type(variable), variable.name) for variable in ordered_variables]
        indices = [[keys.index((type(variable), variable.name)) for variable in term.variables] for term in terms]
        self.clear_cache()
        self.encoded_terms = encode_json([term.name for term in terms], device)
        self.encoded_layout = encode_json(
            TermLayout(indices, any(term.is_reciprocity for term in terms), notes), device
        )
        self.node_columns = {variable.column_name: variable.is_categorical for variable in node_variables}

        kinds = [TERM_KINDS.index(variable.kind) for variable in node_variables]
        self.kinds = torch.tensor(kinds, dtype=torch.long, device=device)
        values = np.array([variable.values for variable in node_variables], dtype=float)
        self.node_values = torch.tensor(values.reshape(-1, len(network.vocabulary)), device=device)
        self._set_pair_columns(network, [variable.name for variable in pair_variables if not variable.is_reciprocity])
        if self.has_reciprocity:
            self._append_reverse_outcomes(network)

    def _set_pair_columns(self, network: Network, names: Sequence[str]) -> None:
        device = self.kinds.device
        if not names:
            self.pair_keys = torch.empty(0, dtype=torch.long, device=device)
            self.pair_values = torch.empty(0, 0, dtype=torch.float64, device=device)
            return
        columns = get_pair_columns(network)
        for name in names:
            if not is_numeric(columns[name]) or not np.isfinite(columns[name].astype(float)).all():
                raise LinkprobError(f"The pair covariate {name!r} must hold a number in every row.")
        pairs = torch.from_numpy(encode_flat_pairs(network.vocabulary, flatten_pairs(network.pair_covariates)))
        keys = self._compute_keys(network.space.canonicalize(pairs).to(device))
        values = torch.tensor(np.column_stack([columns[name].astype(float) for name in names]), device=device)
        # A pair listed in both orders gets the mean of its rows.
        self.pair_keys, sums = coalesce_entries(keys, values)
        _, row_counts = keys.unique(return_counts=True)
        self.pair_values = sums / row_counts[:, None]

    def _append_reverse_outcomes(self, network: Network) -> None:
        """Add a column with 1 at the reverse of each edge, and a row for the reverse of each unknown pair."""
        reverse_pairs = network.space.decode(torch.cat([network.edge_ids, network.unknown_ids])).flip(0)
        keys = self._compute_keys(reverse_pairs.to(self.kinds.device))
        values = self.pair_values.new_zeros(len(keys), self.pair_values.shape[1] + 1)
        values[: network.edge_count, -1] = 1
        self.pair_keys, self.pair_values = coalesce_entries(
            torch.cat([self.pair_keys, keys]), torch.cat([pad(self.pair_values, (0, 1)), values])
        )

    def set_reverse_outcomes(self, pairs: Tensor, values: Tensor) -> None:
        """Set the reciprocity term of a Tensor[2, pair_count] of pairs whose reverse is unknown."""
        rows, _ = search_sorted_keys(self.pair_keys, self._compute_keys(pairs))
        self.pair_values[rows, -1] = values.to(self.pair_values.dtype)

    def _drop_redundant_terms(self, terms: Sequence[Term], pairs: Tensor, notes: list[str]) -> list[Term]:
        """Return the terms that vary independently over `pairs`, and add a line to `notes` for each other one."""
        reasons = _find_redundant_terms(self.compute_raw_terms(pairs).cpu().numpy(), self.terms)
        for index, reason in reasons.items():
            name = terms[index].name
            if terms[index].is_explicit:
                raise LinkprobError(f"The term {name} is {reason}, so its coefficient cannot be estimated. Remove it.")
            notes.append(f"Dropped {name}, which is {reason}.")
        return [term for index, term in enumerate(terms) if index not in reasons]

    def _fit_standardizer(self, pairs: Tensor, link_count: int) -> None:
        sample = self.compute_raw_terms(pairs).T
        if not self.term_count:
            self.standardizer.mean = self.standardizer.inverse_std = sample.new_empty(0)
            return
        self.standardizer.fit(sample, min_std=0.0, constant_scale=1.0)
        # The links carry most of the information, so centering on them decorrelates the intercept from the terms.
        self.standardizer.mean = sample[:link_count].mean(0)
        if self.has_reciprocity:  # the likelihood of a dyad needs the outcome itself
            self.standardizer.mean[-1] = 0
            self.standardizer.inverse_std[-1] = 1

    @cached_property
    def _layout(self) -> TermLayout:
        return TermLayout(*decode_json(self.encoded_layout))

    @cached_property
    def _kind_names(self) -> list[str]:
        return [TERM_KINDS[kind] for kind in self.kinds.tolist()]

    @property
    def terms(self) -> list[str]:
        """The terms' full names, in the order of the rows that `forward` returns."""
        return decode_json(self.encoded_terms)

    @property
    def term_count(self) -> int:
        return len(self._layout.variable_indices)

    @property
    def notes(self) -> list[str]:
        """Sentences on ambiguous columns, reference levels and dropped terms."""
        return list(self._layout.notes)

    @property
    def has_reciprocity(self) -> bool:
        """Whether the last term is the outcome of the reverse pair. That term is not standardized."""
        return self._layout.has_reciprocity

    @property
    def has_degree_terms(self) -> bool:
        """Whether a term raises or lowers all the links of a node, as a degree effect does."""
        return not {"sum", "source", "target"}.isdisjoint(self._kind_names)

    def _compute_keys(self, pairs: Tensor) -> Tensor:
        return pairs[0].long() * self.node_values.shape[1] + pairs[1]

    def compute_raw_terms(self, pairs: Tensor) -> Tensor:
        """Return the float64 values that `forward` standardizes."""
        variables = [
            COMBINERS[kind](*values[pairs]) for kind, values in zip(self._kind_names, self.node_values, strict=True)
        ]
        if self.pair_values.shape[1]:
            variables += lookup_values(self.pair_keys, self.pair_values, self._compute_keys(pairs)).unbind(-1)
        terms = self.node_values.new_empty(self.term_count, *pairs.shape[1:])
        for term, indices in zip(terms, self._layout.variable_indices, strict=True):
            term.copy_(reduce(torch.mul, [variables[index] for index in indices]))
        return terms

    def forward(self, pairs: Tensor) -> Tensor:
        """Return Tensor[term_count, ...] for a Tensor[2, ...] of node indices in canonical order."""
        if not self.term_count:
            return pairs.new_empty(0, *pairs.shape[1:], dtype=torch.float32)
        return self.standardizer(self.compute_raw_terms(pairs).movedim(0, -1)).movedim(-1, 0).float()

    def encode_batch(self, pairs: Tensor) -> Tensor:
        """Return Tensor[batch_size, term_count, pair_count] for a Tensor[batch_size, 2, pair_count]."""
        return self(pairs.transpose(0, 1)).transpose(0, 1)

    def compute_bounds(self) -> Tensor:
        """Return Tensor[2, term_count] with a lower and an upper bound on each standardized term."""
        intervals = []
        for kind, values in zip(self._kind_names, self.node_values, strict=True):
            extremes = values.new_tensor([0, 1]) if kind == "same" else torch.stack(values.aminmax())
            # Every kind takes its own extremes where both ends have an extreme value.
            intervals.append(torch.stack(COMBINERS[kind](extremes[:, None], extremes).aminmax()))
        pair_values = pad(self.pair_values, (0, 0, 0, 1))  # an unlisted pair has 0
        intervals += torch.stack(pair_values.aminmax(dim=0)).unbind(1)
        bounds = self.node_values.new_empty(2, self.term_count)
        for term, indices in enumerate(self._layout.variable_indices):
            bounds[:, term] = reduce(_multiply_intervals, [intervals[index] for index in indices])
        return self.standardizer(bounds).float()
