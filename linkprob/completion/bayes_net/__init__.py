"""A Bayesian network over the entities."""

from linkprob.completion.bayes_net.model import BayesNet

__all__ = ["BayesNet"]
