"""The contract that every model must meet, as checks for users' own tests."""

from linkprob.testing.suite import check_model

__all__ = ["check_model"]
