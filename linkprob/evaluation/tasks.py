"""What differs between the two tasks, as one record for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from linkprob.completion.context import ContextEncoder
from linkprob.completion.history import find_customer_column
from linkprob.data import embedded, simulate, splits
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.splits import Splits
from linkprob.errors import LinkprobError
from linkprob.evaluation.completion import evaluate_completers
from linkprob.evaluation.fixed_split import split_fixed_pairs
from linkprob.evaluation.prediction import evaluate_predictors
from linkprob.evaluation.result import Evaluation
from linkprob.evaluation.supplied_links import split_supplied_links
from linkprob.evaluation.supplied_pairs import split_supplied_pairs
from linkprob.prediction.heuristics import CommonNeighbors
from linkprob.validation import validate_choice

MAX_PAIRS_FOR_HIDDEN_PAIRS = 5_000_000  # about 3,000 nodes
MAX_EDGES_FOR_TRIANGLE_SEARCH = 5000


@dataclass(frozen=True, kw_only=True)
class Task:
    """A kind of question, with its data, protocols and metrics.

    Attributes:
        name: The `task` of its models.
        data_type: The class of its data.
        data_description: What messages call that data.
        select_baseline: Maps the training data to the registry name of the model that a run is tested beside.
        default_data_name: The data set of a run that names none.
        load_default_data: Returns that data set.
        protocols: By name, functions from the data and keyword options to its splits.
        get_default_protocol: Maps the data to the name that "auto" stands for.
        evaluate_folds: Maps an iterable of (fitted model, split) to the pooled result.
    """

    name: str
    data_type: type[LinkSet] | type[Network]
    data_description: str
    select_baseline: Callable[..., str]
    default_data_name: str
    load_default_data: Callable[[], LinkSet | Network]
    protocols: Mapping[str, Callable[..., Splits]]
    get_default_protocol: Callable[..., str]
    evaluate_folds: Callable[..., Evaluation]

    def __repr__(self) -> str:
        return f"Task({self.name!r})"


def _get_default_network_protocol(network: Network) -> str:
    return "hidden_pairs" if network.space.pair_count <= MAX_PAIRS_FOR_HIDDEN_PAIRS else "removed_edges"


def _select_completion_baseline(links: LinkSet) -> str:
    kinds = ContextEncoder.from_links(links, keep_categories=False).kinds
    return "popular" if find_customer_column(kinds) is None else "history"


def _select_network_baseline(network: Network) -> str:
    """Common neighbors predict nothing without triangles, as in any bipartite network, declared as such or not."""
    edges = network.edge_index[:, :: network.edge_count // MAX_EDGES_FOR_TRIANGLE_SEARCH + 1]
    has_triangle = CommonNeighbors(device="cpu").fit(network).score_numbers(edges).any()
    return "resource_allocation" if has_triangle else "preferential_attachment"


COMPLETION = Task(
    name="completion",
    data_type=LinkSet,
    data_description="link set",
    select_baseline=_select_completion_baseline,
    default_data_name="teams",
    load_default_data=simulate.teams,
    protocols={
        "random": splits.split_links_randomly,
        "kfold": splits.split_links_into_folds,
        "chronological": splits.split_links_chronologically,
        "last_link": splits.split_last_links,
        "test_file": split_supplied_links,
    },
    get_default_protocol=lambda links: "random",
    evaluate_folds=evaluate_completers,
)
PREDICTION = Task(
    name="prediction",
    data_type=Network,
    data_description="network",
    select_baseline=_select_network_baseline,
    default_data_name="lesmis",
    load_default_data=embedded.lesmis,
    protocols={
        "hidden_pairs": splits.split_hidden_pairs,
        "removed_edges": splits.split_removed_edges,
        "chronological": splits.split_edges_chronologically,
        "test_file": split_supplied_pairs,
        "fixed_split": split_fixed_pairs,
    },
    get_default_protocol=_get_default_network_protocol,
    evaluate_folds=evaluate_predictors,
)
TASKS = {task.name: task for task in (COMPLETION, PREDICTION)}


def get_task(name: str) -> Task:
    """Return the task "completion" or "prediction"."""
    return TASKS[validate_choice("task", name, TASKS)]


def get_data_task(data: LinkSet | Network) -> Task:
    """Return the task whose models fit `data`."""
    for task in TASKS.values():
        if isinstance(data, task.data_type):
            return task
    raise LinkprobError(f"data must be a LinkSet or a Network; got a {type(data).__name__}.")
