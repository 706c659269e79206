"""What each feature group adds to a pair's score, as its Shapley value in the ranker."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from linkprob.core.ranker import Ranker
from linkprob.data.pairs import PairSpace
from linkprob.prediction.evidence import PairEvidence
from linkprob.prediction.explanation import Reason
from linkprob.prediction.stack.features import FeatureSet

BASELINE_PAIR_COUNT = 256
ORDER_COUNT = 8  # random orders of the groups, each of which is also reversed

GROUP_EVIDENCE: dict[str, Callable[[PairEvidence], str]] = {
    "neighbors": PairEvidence.format_neighbors,
    "walk": PairEvidence.format_paths,
    "node": PairEvidence.format_degrees,
    "direction": lambda pair: pair.format_reversal() or "reverses no edge",
}
GROUP_DESCRIPTIONS = {
    "sketch": "the overlap of long walks from each node",
    "spectral": "the network's leading eigenvectors",
    "content": "the similarity of the node features",
    "weight": "the weights of the edges around the pair",
    "time": "the times of the contacts of the pair and around it",
}


def compute_shapley_values(
    function: Callable[[Tensor], Tensor], inputs: Tensor, baseline: Tensor, column_groups: Tensor
) -> Tensor:
    """Estimate Shapley values from a fixed sample of orders. Each row sums to function(row) − function(baseline).

    Args:
        function: Maps Tensor[..., column_count] to Tensor[...].
        inputs: Tensor[row_count, column_count].
        baseline: Tensor[column_count], the values of a group that is absent.
        column_groups: Tensor[column_count], each column's group, from 0.

    Returns:
        Tensor[row_count, group_count].
    """
    group_count = int(column_groups.max()) + 1
    generator = torch.Generator().manual_seed(0)  # on the host, so that every device gives the same values
    ranks = torch.rand(ORDER_COUNT, group_count, generator=generator, device="cpu").argsort(1).to(inputs.device)
    present_counts = torch.arange(group_count + 1, device=inputs.device)
    values = inputs.new_zeros(len(inputs), group_count)
    for group_ranks in torch.cat([ranks, group_count - 1 - ranks]):
        is_present = group_ranks[column_groups] < present_counts[:, None]
        outputs = function(torch.where(is_present, inputs[:, None], baseline))
        values += outputs.diff(dim=1)[:, group_ranks]
    return values / (2 * ORDER_COUNT)


def compute_baseline(features: FeatureSet, ranker: Ranker, space: PairSpace, excluded_ids: Tensor) -> Tensor:
    """Return Tensor[feature_count], the mean standardized features of random non-links, or 0 if there is none."""
    pairs = space.sample_pairs_excluding(excluded_ids, BASELINE_PAIR_COUNT, np.random.default_rng(0))
    if not pairs.shape[1]:
        return torch.zeros_like(ranker.standardizer.mean)
    return ranker.standardize(features(pairs, space)).mean(0)


def _describe_group(group: str, values: dict[str, float]) -> str:
    if group == "component":
        return "a path joins them" if values["component.is_same"] else "no path joins them"
    if group == "latent":
        return f"{values['latent.distance']:.2f} apart in the latent space"
    return GROUP_DESCRIPTIONS.get(group, "")


def list_reasons(
    features: FeatureSet,
    ranker: Ranker,
    space: PairSpace,
    baseline: Tensor,
    pairs: Tensor,
    scores: Tensor,
    prior_shifts: Tensor,
    evidence: list[PairEvidence],
) -> list[list[Reason]]:
    """Return each pair's terms: the score of the `baseline` features, and what each group changes.

    Args:
        prior_shifts: Tensor[pair_count], each pair's prior log-odds less those of a recorded non-link.
    """
    # Each covariate term is a group of its own.
    column_names = [name if name.startswith("covariate.") else name.partition(".")[0] for name in features.names]
    groups = list(dict.fromkeys(column_names))
    column_groups = pairs.new_tensor([groups.index(name) for name in column_names])
    columns = features(pairs, space)
    contributions = compute_shapley_values(
        lambda inputs: ranker(inputs).mean(0), ranker.standardize(columns), baseline, column_groups
    )

    def list_terms(
        score: float, prior_shift: float, terms: list[float], row: list[float], pair: PairEvidence
    ) -> list[Reason]:
        values = dict(zip(features.names, row, strict=True))
        baseline_score = score - prior_shift - sum(terms)
        reasons = [Reason("baseline", baseline_score, "the score of an average non-link", baseline_score)]
        if prior_shift:
            reasons.append(
                Reason("prior", prior_shift, "an edge that may repeat" if pair.is_edge else "marked unknown")
            )
        for group, term in zip(groups, terms, strict=True):
            phrase = GROUP_EVIDENCE[group](pair) if group in GROUP_EVIDENCE else _describe_group(group, values)
            reasons.append(Reason(group, term, phrase))
        return reasons

    lists = [values.tolist() for values in (scores, prior_shifts, contributions, columns)]
    return list(map(list_terms, *lists, evidence, strict=True))
