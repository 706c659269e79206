"""Features from the similarity between the attributes of the candidate and of the given members."""

from linkprob.completion.hybrid.features.base import ShortlistExtractor, compute_smoothed_log, name_by_column
from linkprob.completion.hybrid.shortlist import Shortlist
from linkprob.completion.hybrid.sources import SourceData
from linkprob.core.features import Features
from linkprob.ops.segments import lookup_values

VOTE_SCALE = 100  # log1p is linear up to about 0.01


class AttributeFeatures(ShortlistExtractor):
    """The only features that see given members without a link."""

    group = "attributes"

    @classmethod
    def is_applicable(cls, data: SourceData) -> bool:
        return data.use_attributes

    def forward(self, shortlist: Shortlist) -> Features:
        assert shortlist.attribute_matches is not None
        queries = shortlist.given_queries
        votes, walk = shortlist.attribute_matches
        features = {
            f"attributes.log_{name}": (VOTE_SCALE * values).log1p()
            for name, values in votes.lookup(shortlist.keys).items()
        }
        features["attributes.log_walk"] = compute_smoothed_log(lookup_values(*walk, shortlist.keys))
        unlinked_fractions = (queries.sizes - shortlist.queries.sizes) / queries.sizes.clamp(min=1)
        features["attributes.unlinked_fraction"] = unlinked_fractions[:, None].expand_as(shortlist.candidates)
        for column, cosines in shortlist.sources.attributes.compare_embeddings(queries, shortlist.candidates).items():
            features |= name_by_column(self.group, column, {"mean_cosine": cosines})
        return features
