"""The feature groups of `hybrid`. A new group is a `ShortlistExtractor` and an entry in `EXTRACTOR_CLASSES`."""

from linkprob.completion.hybrid.features.attributes import AttributeFeatures
from linkprob.completion.hybrid.features.base import ShortlistExtractor
from linkprob.completion.hybrid.features.context import ContextFeatures
from linkprob.completion.hybrid.features.ease import EaseFeatures
from linkprob.completion.hybrid.features.higher_order import HigherOrderFeatures
from linkprob.completion.hybrid.features.history import HistoryFeatures
from linkprob.completion.hybrid.features.link_types import LinkTypeFeatures
from linkprob.completion.hybrid.features.logistic import LogisticFeatures
from linkprob.completion.hybrid.features.pairs import PairFeatures
from linkprob.completion.hybrid.features.popularity import PopularityFeatures
from linkprob.completion.hybrid.features.query import QueryFeatures
from linkprob.completion.hybrid.features.repetition import RepetitionFeatures
from linkprob.completion.hybrid.features.set_encoder import SetEncoderFeatures
from linkprob.completion.hybrid.features.similar_links import SimilarLinkFeatures
from linkprob.completion.hybrid.features.times import TimeFeatures
from linkprob.completion.hybrid.features.two_steps import TwoStepFeatures

EXTRACTOR_CLASSES: list[type[ShortlistExtractor]] = [
    PairFeatures,
    LogisticFeatures,
    TimeFeatures,
    PopularityFeatures,
    EaseFeatures,
    TwoStepFeatures,
    SimilarLinkFeatures,
    RepetitionFeatures,
    HigherOrderFeatures,
    LinkTypeFeatures,
    QueryFeatures,
    SetEncoderFeatures,
    ContextFeatures,
    HistoryFeatures,
    AttributeFeatures,
]
