"""The recommended model for link sets."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.completion import ease
from linkprob.completion.base import Completer
from linkprob.completion.context import Context
from linkprob.completion.hybrid.distribution import Distribution
from linkprob.completion.hybrid.explanation import (
    Explanation,
    compute_importances,
    compute_signals,
    find_supporting_links,
)
from linkprob.completion.hybrid.feature_set import FeatureSet
from linkprob.completion.hybrid.listwise import ListwiseRanker, RankerSettings
from linkprob.completion.hybrid.migration import add_column_names, add_side_information
from linkprob.completion.hybrid.plan import FitPlan, SideInformation, drop_unused_columns
from linkprob.completion.hybrid.shortlist import build_shortlist, estimate_feature_costs, split_queries
from linkprob.completion.hybrid.sources import SourceData, Sources, SourceSettings
from linkprob.completion.hybrid.tail import TailMixture
from linkprob.completion.hybrid.training_set import TrainingSet, build_training_set
from linkprob.completion.hybrid.unlinked.features import list_unlinked_features
from linkprob.completion.hybrid.unlinked.ranker import UnlinkedRanker
from linkprob.completion.queries import Queries
from linkprob.completion.set_encoder import SetEncoder
from linkprob.completion.tensor_base import concatenate_topk
from linkprob.core.filters import FilterArgument
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError
from linkprob.ops.topk import TopK, find_topk
from linkprob.serialization.json_tensor import decode_json, encode_json
from linkprob.training.progress import ProgressCallback
from linkprob.validation import (
    Auto,
    call_with_settings,
    validate_boolean,
    validate_integer,
    validate_non_negative,
    validate_positive,
    validate_unless_auto,
)

MAX_LOGISTIC_COST = 30_000_000  # entries read in a pass, over all folds
CONTEXT_QUERY_FACTOR = 2
MAX_FEATURE_VALUE_COUNT = 1_500_000_000  # float16; limits the additional queries of context
MIN_TRAINING_QUERY_COUNT = 40
VALIDATION_FRACTION = 0.12
MAX_STRUCTURE_QUERY_COUNT = 600
UNTRAINED_WEIGHTS = {"pairs.log_cgraph": 0.75, "popularity.log_count": 0.25}
EVIDENCE_SIGNAL_COUNT = 2
MAX_SPARSE_K = 1000  # longer lists are cut from dense scores


class Hybrid(Completer, registry_name="hybrid"):
    """The adaptive hybrid that Goldenberg, Kubica and Komarek propose. Scores are log-probabilities.

    Simple models are fitted on part of the links, a listwise ranker is trained on their features for the other links,
    and they are fitted again on all. Probabilities assume that the missing member is in `entities`. A query
    with neither a member nor context is answered by popularity.

    Args:
        queries: The approximate limit on the ranker's training queries. Informative context doubles it.
        use_times: Whether to use the links' times, if they have any.
        use_types: Whether to use the links' types, if they have any.
        set_encoder: Whether to train a `set_encoder` for each fold and use it as a feature. A dict gives its settings.
        shortlist_size: The candidates that the ranker scores for each query. The other entities are the tail.
        head_size: The best candidates, which always outrank the tail. Lists up to this length need no dense scores.
        unlinked_shortlist_size: The entities with attributes and no link that are scored for each query.
        fusion_offset: The constant that reciprocal rank fusion adds to each rank when it builds the shortlist.
        neighbor_count: The similar training links that vote for each query.
        max_links_read: The training links that are searched for each query.
        walk_width: The entities from which a two-step walk continues. The tail's longer walk takes twice as many.
        step_width: The likeliest neighbors of an entity to which a walk can step.
        ease_entities: The most frequent entities, which EASE covers.
        ease_penalty: EASE's `penalty`.
        logistic_C: Logistic regression's `C`.
        member_count: The networks in the ranker's ensemble. "auto" is 2 up to 4,000 training queries, and then 1.
        hidden_size: The width of a network's first hidden layer.
        batch_size: The queries in each training step.
        epochs: The passes over the training queries.
        min_steps: The minimum of training steps, unless that is more than four for each query.
        learning_rate: AdamW's peak learning rate.
        weight_decay: AdamW's weight decay.
    """

    _min_gpu_size = 20_000
    gives_probabilities = True
    log_scores = True
    ranks_unlinked_entities = True
    state_migrations: ClassVar = {2: add_column_names, 3: add_side_information}

    encoded_plan: Tensor

    def __init__(
        self,
        queries: int = 30_000,
        use_times: bool = True,
        use_types: bool = True,
        seed: int = 0,
        device: str | torch.device = "auto",
        *,
        set_encoder: bool | Mapping[str, Any] = False,
        shortlist_size: int = 128,
        head_size: int = 20,
        unlinked_shortlist_size: int = 512,
        fusion_offset: float = 10.0,
        neighbor_count: int = 48,
        max_links_read: int = 2000,
        walk_width: int = 24,
        step_width: int = 48,
        ease_entities: int = 3000,
        ease_penalty: float = 30.0,
        logistic_C: float = 5.0,
        member_count: int | Auto = "auto",
        hidden_size: int = 64,
        batch_size: int = 64,
        epochs: int = 6,
        min_steps: int = 200,
        learning_rate: float = 0.01,
        weight_decay: float = 0.1,
    ) -> None:
        super().__init__(seed, device)
        self.queries = validate_integer("queries", queries, minimum=100)
        self.use_times = validate_boolean("use_times", use_times)
        self.use_types = validate_boolean("use_types", use_types)
        self.set_encoder = set_encoder
        self._get_set_encoder_settings()  # validates them
        self.shortlist_size = validate_integer("shortlist_size", shortlist_size)
        self.head_size = validate_integer("head_size", head_size)
        self.unlinked_shortlist_size = validate_integer("unlinked_shortlist_size", unlinked_shortlist_size)
        self.fusion_offset = validate_positive("fusion_offset", fusion_offset)
        self.neighbor_count = validate_integer("neighbor_count", neighbor_count)
        self.max_links_read = validate_integer("max_links_read", max_links_read)
        self.walk_width = validate_integer("walk_width", walk_width)
        self.step_width = validate_integer("step_width", step_width)
        self.ease_entities = validate_integer("ease_entities", ease_entities, maximum=ease.MAX_ENTITY_COUNT)
        self.ease_penalty = validate_positive("ease_penalty", ease_penalty)
        self.logistic_C = validate_positive("logistic_C", logistic_C)
        self.member_count = validate_unless_auto(validate_integer, "member_count", member_count)
        self.hidden_size = validate_integer("hidden_size", hidden_size, minimum=4)
        self.batch_size = validate_integer("batch_size", batch_size)
        self.epochs = validate_integer("epochs", epochs)
        self.min_steps = validate_integer("min_steps", min_steps)
        self.learning_rate = validate_positive("learning_rate", learning_rate)
        self.weight_decay = validate_non_negative("weight_decay", weight_decay)

        self.sources = Sources(self._collect_settings(SourceSettings), self.device)
        self.features = FeatureSet()
        self.ranker = ListwiseRanker(self._collect_settings(RankerSettings))
        self.tail_mixture = TailMixture()
        self.unlinked_ranker = UnlinkedRanker()
        self.declare("encoded_plan")

    def _collect_settings[Settings: (SourceSettings, RankerSettings)](self, settings_class: type[Settings]) -> Settings:
        return settings_class(**{field.name: getattr(self, field.name) for field in fields(settings_class)})

    def _get_set_encoder_settings(self) -> dict[str, Any] | None:
        if isinstance(self.set_encoder, Mapping):
            overrides = self.set_encoder
        elif validate_boolean("set_encoder", self.set_encoder):
            overrides = {}
        else:
            return None
        settings = {"seed": self.seed, **overrides, "device": self.device}
        return call_with_settings(SetEncoder, settings, "set_encoder", group="model.set_encoder").settings

    @property
    def feature_names(self) -> list[str]:
        """The features that the ranker was trained on, in the order of its columns."""
        self.require_fitted()
        return list(self.features.names)

    @property
    def plan(self) -> FitPlan | None:
        """The choices of the fit. Files from releases without warm starts have none."""
        return FitPlan(**decode_json(self.encoded_plan)) if len(self.encoded_plan) else None

    @torch.no_grad()
    def _fit(self, links: LinkSet, progress: ProgressCallback) -> None:
        links.validate_pair_count()
        links = drop_unused_columns(links, use_times=self.use_times, use_types=self.use_types)
        side = SideInformation(links, self.context_encoder, self.device)
        if self.previous_fit is None or not self._reuse_rankers(self.previous_fit, side):
            self._train_rankers(side, progress)
        if self.sources.attributes.names and not self.unlinked_ranker.names:
            self.unlinked_ranker.set_linear_weights(self.create_generator())

    def _fit_sources(self, plan: FitPlan, side: SideInformation, *, use_logistic: bool) -> SourceData:
        data = plan.prepare_data(side, use_logistic=use_logistic, set_encoder_settings=self._get_set_encoder_settings())
        self.encoded_plan = encode_json(asdict(plan), self.device)
        self.sources.fit(data)
        self.features.fit(data, self.sources)
        return data

    def _reuse_rankers(self, previous: Hybrid, side: SideInformation) -> bool:
        """If the rankers of `previous` suit the links, fit the sources alone and return True."""
        details = previous.details()
        plan = previous.plan
        if plan is None or not details["training_queries"] or not plan.suits(side):
            return False
        self._fit_sources(plan, side, use_logistic="logistic.logit" in previous.features.names)
        self.features.set_names(previous.features.names)
        for name in ("ranker", "tail_mixture", "unlinked_ranker"):
            self.get_submodule(name).load_state_dict(previous.get_submodule(name).state_dict())
        self.set_fit_metadata(**details | {"warm_started": True})
        return True

    def _train_rankers(self, side: SideInformation, progress: ProgressCallback) -> None:
        links = side.links
        plan = FitPlan.create(side, self.seed)
        query_count = self.queries * (CONTEXT_QUERY_FACTOR if plan.context else 1)
        max_neighbor_counts = np.minimum(links.sum_link_sizes(), side.linked_count)
        fold_count = len(plan.create_folds(side, query_count, self.seed))
        logistic_cost = float(max_neighbor_counts @ links.count_entities()) * (fold_count + 1)
        data = self._fit_sources(plan, side, use_logistic=logistic_cost <= MAX_LOGISTIC_COST)

        max_query_count = MAX_FEATURE_VALUE_COUNT // (self.shortlist_size * len(self.features.names))
        query_count = min(query_count, max(max_query_count, self.queries))
        training_set = build_training_set(
            data,
            self.sources.settings,
            plan.create_folds(side, query_count, self.seed),
            query_count=query_count,
            seed=self.seed,
            device=self.device,
            checkpoint=self.checkpoint,
            progress=progress,
        )
        if training_set is None:
            self.tail_mixture.reset_parameters(self.device)
        else:
            self.tail_mixture.fit(training_set.tail_answer_values, training_set.tail_masses)
        if training_set is None or len(training_set.answers) < MIN_TRAINING_QUERY_COUNT:
            self._set_untrained_ranker()
        else:
            self._fit_rankers(training_set, len(links), progress)
        used_columns = {"context": list(plan.context), "attributes": list(plan.attributes)}
        self.set_fit_metadata(**self.details(), **{kind: names for kind, names in used_columns.items() if names})

    def _set_untrained_ranker(self) -> None:
        """With too few links to train on, the probabilities are cGraph's, smoothed toward popularity."""
        names = self.features.names
        weights = {names.index(name): weight for name, weight in UNTRAINED_WEIGHTS.items()}
        self.ranker.set_linear_weights(weights, len(names), self.create_generator())
        self.set_fit_metadata(training_queries=0, structure={})

    def _fit_rankers(self, training_set: TrainingSet, link_count: int, progress: ProgressCallback) -> None:
        shortlists = training_set.shortlists
        # A link's queries stay together, so that validation sees no training link.
        is_held_out_link = self.tensor(np.random.default_rng(self.seed).random(link_count) < VALIDATION_FRACTION)
        is_held_out = is_held_out_link[training_set.link_rows]
        self.ranker.fit(shortlists, is_held_out, self.create_generator(), progress, self.checkpoint)
        self.ranker.calibrate(shortlists, (is_held_out & training_set.is_complete).nonzero()[:, 0])
        if len(training_set.unlinked_features):
            self.unlinked_ranker.fit(
                list_unlinked_features(self.sources),
                training_set.unlinked_features,
                is_held_out_link[training_set.unlinked_link_rows],
                self.ranker.settings,
                self.create_generator(),
                progress,
                self.checkpoint,
            )
        if is_held_out.any():
            held_out_rows = is_held_out.nonzero()[:, 0]
            shortlists = shortlists.select(held_out_rows[:: len(held_out_rows) // MAX_STRUCTURE_QUERY_COUNT + 1])
        structure = compute_importances(self.ranker, shortlists, self.features.get_structure_columns())
        self.set_fit_metadata(training_queries=len(is_held_out), structure=structure)

    def _estimate_costs(self, queries: Queries) -> Tensor:
        return super()._estimate_costs(queries) + estimate_feature_costs(self.sources, queries)

    def _find_forward_rows(self, queries: Queries) -> Tensor:
        return (queries.sizes + self.sources.context.count_values(queries)).nonzero()[:, 0]

    def _compute_distribution(self, queries: Queries) -> Distribution:
        shortlist = build_shortlist(self.sources, queries)
        logits = self.ranker(self.features(shortlist).half(), shortlist.is_valid)  # rounded as in training
        self._validate_scores(logits, tuple(logits.shape))
        unlinked_odds = None
        if len(self.sources.unlinked_entities):
            unlinked_odds = self.unlinked_ranker(shortlist, self.unlinked_shortlist_size)
        return Distribution.from_logits(shortlist, logits, unlinked_odds, self.tail_mixture, self.head_size)

    def forward(self, queries: Queries) -> Tensor:
        return self._compute_distribution(queries).compute_dense_scores()

    def _find_topk(self, queries: Queries, k: int) -> TopK:
        if type(self).forward is not Hybrid.forward or k > MAX_SPARSE_K:
            return self._find_dense_topk(queries, k)
        return concatenate_topk(
            self._compute_distribution(chunk).find_topk(min(k, self.entity_count))
            for chunk in split_queries(self.sources, queries)
        )

    def cover(
        self,
        given: Iterable[Name],
        chance: float = 0.9,
        on_unknown: str = "error",
        *,
        context: Context = None,
        candidates: FilterArgument = None,
        exclude: FilterArgument = None,
    ) -> pd.DataFrame:
        """Return the shortest list that contains the missing member with a stated probability.

        Args:
            given: The names of the given members.
            chance: That probability, between 0 and 1. Under a filter, it assumes that the missing member is allowed.

        Returns:
            The first rows of `complete`.
        """
        chance = validate_positive("chance", chance, below=1)
        table = self.complete(
            given, self.entity_count, on_unknown=on_unknown, context=context, candidates=candidates, exclude=exclude
        )
        probabilities = table.probability.to_numpy(dtype=np.float64)
        return table.head(int(np.searchsorted(probabilities.cumsum(), chance * probabilities.sum())) + 1)

    def explain(
        self, given: Iterable[Name], entity: Name | None = None, on_unknown: str = "error", *, context: Context = None
    ) -> Explanation:
        """Explain the probability that `entity` is the missing member.

        Args:
            given: The names of the given members.
            entity: By default, the top answer.
        """
        query = self.encode_one(given, on_unknown, context=context)
        scores = next(self.iterate_scores(query))
        if entity is None:
            entity_index = find_topk(scores, 1).columns[0]
        else:
            entity_index = self.tensor(self.vocabulary.encode([entity]))
        name = self.vocabulary.names[int(entity_index)]
        score = scores[0, entity_index]
        if score.isneginf():
            raise LinkprobError(f"{name!r} is given, so it cannot be the missing member.")
        signals = {}
        if len(self._find_forward_rows(query)):
            shortlist = build_shortlist(self.sources, query)
            signals = compute_signals(shortlist, entity_index, self.features, self.ranker, self.unlinked_ranker)
        links = find_supporting_links(self.sources.index, query, entity_index, self.vocabulary)
        return Explanation(name, float(score.exp()), signals, links)

    def format_evidence(self, given: Iterable[Name], entity: Name, context: Context = None) -> str:
        top_signals = list(self.explain(given, entity, context=context).signals.items())[:EVIDENCE_SIGNAL_COUNT]
        names = [name for name, importance in top_signals if importance > 0]
        return f"top signals: {', '.join(names)}" if names else ""

    def build_sections(self) -> list[Section]:
        structure = self.details()["structure"]
        if not structure:
            return []
        rows = sorted(structure.items(), key=lambda item: -item[1])
        table = pd.DataFrame(rows, columns=["structure", "importance"]).round(3)
        lines = ["Importance is the mean log-probability that held-out answers lose without that kind of signal."]
        if self.plan is not None and (unused_names := self.plan.list_unused_columns()):
            lines.append(f"Columns left out as the least informative: {', '.join(unused_names)}.")
        return [Section("Structure in the data", lines, table, terminal_row_count=len(table))]
