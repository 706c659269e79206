"""Find the missing member of a set and the missing links of a network."""

# The imports are lazy so that the command line can print its help without loading torch.
lazy import linkprob.testing as testing
lazy from linkprob.completion.neural import NeuralCompleter
lazy from linkprob.data.linkset import LinkSet
lazy from linkprob.data.network import Network
lazy from linkprob.data.readers.links import read_links
lazy from linkprob.data.readers.networks import read_network
lazy from linkprob.errors import LinkprobError, UnknownNameError
lazy from linkprob.evaluation.goodness_of_fit import goodness_of_fit
lazy from linkprob.evaluation.protocols import split
lazy from linkprob.evaluation.runner import compare, evaluate
lazy from linkprob.prediction.neural import NeuralPredictor
lazy from linkprob.registry import create, load
lazy from linkprob.reporting.network_export import write_network
lazy from linkprob.runs.training import TrainingResult, run_training
lazy from linkprob.serialization.hif import write_hif
lazy from linkprob.training.trainer import Trainer

__version__ = "0.3.1"

__all__ = [
    "LinkSet",
    "LinkprobError",
    "Network",
    "NeuralCompleter",
    "NeuralPredictor",
    "Trainer",
    "TrainingResult",
    "UnknownNameError",
    "compare",
    "create",
    "evaluate",
    "goodness_of_fit",
    "load",
    "read_links",
    "read_network",
    "run_training",
    "split",
    "testing",
    "write_hif",
    "write_network",
]
