"""The loaded model of a `predict` command, and the matching of text to its names."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from linkprob.completion.base import Completer
from linkprob.data.vocabulary import Name, Vocabulary
from linkprob.errors import LinkprobError, format_setting, format_suggestions
from linkprob.prediction.base import Predictor
from linkprob.runs.prediction.answer import print_note
from linkprob.runs.saved_run import SavedRun
from linkprob.runs.settings import split_names

MAX_REPORTED_NAMES = 20
MAX_NAMES_WITH_SUGGESTIONS = 3  # finding close matches among 100,000 names takes a second


class PredictionJob[ModelType: Completer | Predictor]:
    """Arguments and files hold text, whereas a model that was fitted in Python may have numbers as names."""

    def __init__(self, model: ModelType, run: SavedRun) -> None:
        self.model = model
        self.run = run
        self._reported_texts: set[str] = set()

    @cached_property
    def names_by_text(self) -> dict[str, Name]:
        return {str(name): name for name in self.model.vocabulary.names}

    def resolve_name(self, text: object) -> Name:
        """Return the model's name for `text`, or the text if it has none."""
        return self.names_by_text.get(str(text), str(text))

    def resolve_names(self, value: str | Sequence[str]) -> list[Name]:
        """Resolve a list, one name, or comma-separated names."""
        if not isinstance(value, list | tuple):
            value = [str(value)] if str(value) in self.names_by_text else split_names(str(value))
        return list(map(self.resolve_name, value))

    def resolve_vocabulary(self, vocabulary: Vocabulary) -> Vocabulary:
        return Vocabulary(list(map(self.resolve_name, vocabulary.names)))

    @property
    def can_report_names(self) -> bool:
        return len(self._reported_texts) < MAX_REPORTED_NAMES

    def report_unknown_name(self, location: str, text: str) -> None:
        """Print the first occurrence of an unknown name. Call this only while `can_report_names`."""
        if text in self._reported_texts:
            return
        self._reported_texts.add(text)
        known_names = self.names_by_text if len(self._reported_texts) <= MAX_NAMES_WITH_SUGGESTIONS else ()
        print_note(f"{location}: Unknown name {text!r}.{format_suggestions(text, known_names)}")

    def require_method(self, method_name: str, setting: str, model_name: str) -> Callable[..., Any]:
        """Return a method that only some models have, or refuse `setting` and suggest the model `model_name`."""
        if not hasattr(self.model, method_name):
            raise LinkprobError(f"{format_setting(setting)} needs a run of {format_setting('model', model_name)}.")
        return getattr(self.model, method_name)
