"""A pair's score as a sum of the model's own terms."""

from dataclasses import dataclass
from typing import NamedTuple, Self

lazy import pandas as pd

from linkprob.data.vocabulary import Name
from linkprob.prediction.evidence import PairEvidence

MAX_PRINTED_ROWS = 12
MAX_SUMMARY_TERMS = 2
MAX_PATH_COUNT = 100


class Reason(NamedTuple):
    """One term of a score.

    Attributes:
        group: The term's name.
        contribution: What it adds to the score.
        evidence: What it rests on, as a phrase.
        typical_contribution: What it adds for an arbitrary pair. A summary lists the terms that exceed this most.
    """

    group: str
    contribution: float
    evidence: str
    typical_contribution: float = 0.0

    @property
    def importance(self) -> float:
        return self.contribution - self.typical_contribution


def _sort_reasons(reasons: list[Reason]) -> list[Reason]:
    return sorted(reasons, key=lambda reason: reason.importance, reverse=True)


def format_summary(evidence: PairEvidence, reasons: list[Reason]) -> str:
    """Return a phrase such as "neighbors +3.1, walk +1.2; both are linked to ada, bo"."""
    if problem := evidence.format_invalid_pair():
        return problem
    main_reasons = [reason for reason in _sort_reasons(reasons)[:MAX_SUMMARY_TERMS] if reason.importance > 0]
    phrases = [
        ", ".join(f"{reason.group} {reason.contribution:+.3g}" for reason in main_reasons),
        "already an edge" if evidence.is_edge else "",
        evidence.format_reversal(),
        evidence.format_connection(),
    ]
    return "; ".join(filter(None, phrases))


@dataclass(frozen=True, eq=False, repr=False)
class LinkExplanation:
    """The result of `Predictor.explain_link`.

    Attributes:
        probability: That of `missing_links`, or None for an edge or a model without probabilities.
        table: The columns group, contribution and evidence, most important first. The contributions sum to `score`.
        neighbors: The common neighbors, from the lowest degree up.
        paths: Up to MAX_PATH_COUNT paths of length 3, each as its four nodes.
        reverses_edge: Whether a directed network has the edge from `target` to `source`.
        summary: The phrase of `Predictor.format_evidence`.
    """

    source: Name
    target: Name
    score: float
    probability: float | None
    table: pd.DataFrame
    neighbors: list[Name]
    paths: list[tuple[Name, ...]]
    reverses_edge: bool
    summary: str

    @classmethod
    def from_reasons(
        cls, evidence: PairEvidence, score: float, probability: float | None, reasons: list[Reason]
    ) -> Self:
        vocabulary = evidence.graph.vocabulary
        source = evidence.get_name(evidence.source)
        target = evidence.get_name(evidence.target)
        table = pd.DataFrame(_sort_reasons(reasons), columns=Reason._fields).astype({"contribution": float})
        return cls(
            source=source,
            target=target,
            score=score,
            probability=probability,
            table=table.drop(columns="typical_contribution"),
            neighbors=vocabulary.decode(evidence.neighbors).tolist(),
            paths=[(source, *names, target) for names in vocabulary.decode(evidence.paths[:MAX_PATH_COUNT])],
            reverses_edge=evidence.reverses_edge,
            summary=format_summary(evidence, reasons),
        )

    def __repr__(self) -> str:
        probability = "" if self.probability is None else f", probability {self.probability:.3g}"
        lines = [f"({self.source!r}, {self.target!r}): score {self.score:.4g}{probability}", self.summary]
        rows = self.table.head(MAX_PRINTED_ROWS).to_numpy().tolist()
        width = max((len(group) for group, _, _ in rows), default=0)
        lines += [f"  {group:{width}} {value:+9.3g}  {evidence}".rstrip() for group, value, evidence in rows]
        if len(self.table) > len(rows):
            lines.append(f"  and {len(self.table) - len(rows):,} more in .table")
        # A name can hold control characters, which a terminal would execute.
        return "\n".join("".join(char if char.isprintable() else repr(char)[1:-1] for char in line) for line in lines)
