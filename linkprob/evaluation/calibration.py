"""Whether the probabilities that `missing_links` lists are calibrated."""

import torch

from linkprob.core.model import Model
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.splits import PairSplit, Splits, split_removed_edges
from linkprob.errors import TooLargeError
from linkprob.evaluation.result import Evaluation, MissingLinkTest
from linkprob.metrics.calibration import compute_calibration_error
from linkprob.prediction.base import Predictor
from linkprob.training.progress import ProgressCallback, ProgressEvent, ignore_progress
from linkprob.validation import PathLike, validate_seed

# Within these limits, as many pairs are listed as edges were removed.
MIN_LISTED_COUNT = 140
MAX_LISTED_COUNT = 1260
MAX_SKIPPED_UNKNOWN_COUNT = 20_000


def _test_listed_links(model: Predictor, network: Network, split: PairSplit) -> MissingLinkTest:
    """Pairs that are unknown in `network` have no label, so the list skips them."""
    listed_count = min(max(int(split.labels.sum()), MIN_LISTED_COUNT), MAX_LISTED_COUNT)
    table = model.missing_links(listed_count + min(len(network.unknown_ids), MAX_SKIPPED_UNKNOWN_COUNT))
    pair_ids = network.space.encode(model.encode(table).cpu())
    rows = (~torch.isin(pair_ids, network.unknown_ids)).nonzero()[:listed_count, 0]
    probabilities = table["probability"].to_numpy(dtype=float)[rows.numpy()]
    labels = torch.isin(pair_ids[rows], network.edge_ids).numpy()
    return MissingLinkTest(model.missing_share, probabilities, labels)


def evaluate_missing_links(
    model: Model,
    network: Network | LinkSet,
    splits: Splits,
    evaluation: Evaluation,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    checkpoint: PathLike | None = None,
) -> Evaluation:
    """Remove the model's `missing_share` of the edges, list the top missing links, and check which were removed.

    If `evaluation` came from just such a fit, that fit is reused. Otherwise a copy of `model` is fitted once.

    Args:
        model: The model that was evaluated. It is not changed. Nothing is done unless it lists link probabilities.
        network: The whole data.
        splits: The splits of `evaluation`.
        evaluation: The result of `evaluate(model, splits)`. It is updated in place.
        seed: Seeds the choice of the removed edges for a new fit.
        progress: Receives the steps of a new fit.
        checkpoint: A directory from which a new fit resumes.

    Returns:
        `evaluation`, with `missing_link_test` and `facts["missing_links"]`, or with a note on why it lacks them.
    """
    if not (isinstance(model, Predictor) and isinstance(network, Network) and model.gives_probabilities):
        return evaluation
    fitted_model = evaluation.reusable_fit
    split = splits[0]
    if fitted_model is None or not isinstance(split, PairSplit) or split.removed_fraction != model.missing_share:
        if network.edge_count < 2 or not network.non_link_count:
            evaluation.notes.append("the network is too small for a test of the listed probabilities")
            return evaluation
        (split,) = split_removed_edges(network, model.missing_share, validate_seed(seed))
        fitted_model = model.clone().fit(split.train, progress, checkpoint)
        evaluation.reusable_fit = fitted_model

    progress(ProgressEvent("testing the listed probabilities"))
    try:
        test = _test_listed_links(fitted_model, network, split)
    except TooLargeError as error:
        evaluation.notes.append(f"the listed probabilities are not tested: {str(error).removesuffix('.')}")
        return evaluation
    if not len(test.labels):
        evaluation.notes.append("the listed probabilities are not tested, since only unknown pairs were listed")
        return evaluation
    evaluation.missing_link_test = test
    evaluation.facts["missing_links"] = {
        "missing_share": test.missing_share,
        "pairs": len(test.labels),
        "mean_probability": float(test.probabilities.mean()),
        "positive_rate": float(test.labels.mean()),
        "calibration_error": compute_calibration_error(test.probabilities, test.labels),
    }
    return evaluation
