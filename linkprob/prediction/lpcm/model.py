"""The LPCM's settings, its fit, and the calls that describe its latent space."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal

import torch
from torch import Tensor
lazy import pandas as pd

from linkprob.core.section import Section
from linkprob.data.network import Network, Pairs
from linkprob.data.vocabulary import Name
from linkprob.errors import LinkprobError, format_setting
from linkprob.ops.module import State, StateMigration, rename_keys
from linkprob.prediction.base import DEFAULT_MISSING_SHARE
from linkprob.prediction.covariates import CovariateEncoder
from linkprob.prediction.lpcm.bic import Candidate
from linkprob.prediction.lpcm.counterfactual import compute_reweighting_power, get_ratio_noise
from linkprob.prediction.lpcm.dyad_queries import impute_unknown_pairs, sample_outcomes
from linkprob.prediction.lpcm.features import compute_latent_features
from linkprob.prediction.lpcm.fit import FitConfig
from linkprob.prediction.lpcm.held_out import Structure
from linkprob.prediction.lpcm.inference.posterior_sample import PosteriorSample
from linkprob.prediction.lpcm.inference.sampling import SamplerConfig, sample_posterior, validate_sampler_config
from linkprob.prediction.lpcm.placement import Placement, place_node
from linkprob.prediction.lpcm.posterior import EFFECT_KINDS, LatentValues, Posterior
from linkprob.prediction.lpcm.procedure import FitProcedure, PreviousFit
from linkprob.prediction.lpcm.scorer import LPCMScorer
from linkprob.prediction.lpcm.selection import SearchSpace
from linkprob.prediction.lpcm.settings import build_membership_design, fit_encoder, normalize_terms, resolve_effect_kind
from linkprob.prediction.lpcm.tables import build_coefficient_table, build_node_table
from linkprob.training.progress import ProgressCallback
from linkprob.validation import (
    Auto,
    validate_choice,
    validate_integer,
    validate_positive,
    validate_seed,
    validate_unless_auto,
)


def _migrate_to_version_3(state: State) -> State:
    return state | {
        "edge_weights": state["edge_ids"].new_empty(0, dtype=torch.float32),
        "infers_new_effects": state["edge_ids"].new_tensor(False, dtype=torch.bool),
        "reweighting_power": state["edge_ids"].new_tensor(1, dtype=torch.float32),
    }


class LPCM(LPCMScorer, registry_name="lpcm"):
    """logit p_ab = β + x_ab·γ + s_a + r_b − ‖z_a − z_b‖, with z from a mixture of spherical Gaussians.

    Handcock, Raftery and Tantrum (2007), fitted by variational Bayes as in Salter-Townshend and Murphy (2013).
    Probabilities average the predictive distributions of all starts. Positions, groups and coefficients are those of
    the start with the highest ELBO. If `dim` and `clusters` are "auto", a third of the starts have one group, and are
    only averaged.

    Args:
        dim: The dimension of the positions. "auto" selects it on held-out pairs, and "bic" by BIC.
        clusters: The number of groups, or "auto" to select it by BIC.
        max_clusters: The largest number of groups that BIC compares.
        degree_effects: False, "sociality", "sender", "receiver" or "sender_receiver". True is the last on a directed
            network and the first on others. "auto" selects between True and False by held-out loss.
        covariates: Terms such as "age", "same:class" or "sum:age", or "auto" for one on each column.
        likelihood: "bernoulli", or "poisson" to model edge weights as counts.
        objective: "sampled" is the Monte Carlo ELBO, and "paper" the closed-form approximation.
        starts: The number of independent fits, or "auto" for up to 16, and fewer if a fit is costly.
        learning_rate: Adam's initial learning rate.
        tolerance: The relative rise of the ELBO in 20 steps below which the learning rate is halved.
        max_steps: The limit on the gradient steps of the final fit, and of each fit that selects a setting.
        missing_share: The assumed fraction of the true links that the data records as non-links. It affects only the
            probabilities of `missing_links`.
        membership_covariates: The node covariates on which the prior probability of each group depends, or "auto" for
            those of `covariates`. They are read as `covariates` are: "same:COLUMN" takes numbers as levels.
        kl_weight: The factor on the ELBO's KL divergence. Below 1, it tempers the posterior. "auto" is 1, unless
            `dim` is "auto" and there are no covariate terms: then held-out pairs select 1 or 0.5.
    """

    _min_gpu_size = 20_000
    state_migrations: ClassVar[dict[int, StateMigration]] = {
        2: rename_keys({"design": "covariate_encoder"}),
        3: _migrate_to_version_3,
    }

    edge_weights: Tensor  # [edge_count] of counts in the order of `edge_ids`, under the Poisson likelihood only
    infers_new_effects: Tensor  # whether `place` gives the new node a degree effect; earlier releases did not

    def __init__(
        self,
        dim: int | Literal["auto", "bic"] = "auto",
        clusters: int | Auto = "auto",
        max_clusters: int = 12,
        degree_effects: bool | str = "auto",
        covariates: Sequence[str] | str = "auto",
        likelihood: str = "bernoulli",
        objective: str = "sampled",
        starts: int | Auto = "auto",
        learning_rate: float = 0.2,
        tolerance: float = 0.001,
        max_steps: int = 2000,
        seed: int = 0,
        device: str | torch.device = "auto",
        missing_share: float = DEFAULT_MISSING_SHARE,
        membership_covariates: Sequence[str] | str = "auto",
        kl_weight: float | Auto = "auto",
    ) -> None:
        super().__init__(seed, device)
        self.dim = dim if dim == "bic" else validate_unless_auto(validate_integer, "dim", dim)
        self.clusters = validate_unless_auto(validate_integer, "clusters", clusters)
        self.max_clusters = validate_integer("max_clusters", max_clusters)
        self.degree_effects = validate_choice("degree_effects", degree_effects, ["auto", False, True, *EFFECT_KINDS])
        self.covariates = normalize_terms(covariates)
        self.membership_covariates = normalize_terms(membership_covariates)
        self.likelihood = validate_choice("likelihood", likelihood, ["bernoulli", "poisson"])
        self.objective = validate_choice("objective", objective, ["sampled", "paper"])
        self.starts = validate_unless_auto(validate_integer, "starts", starts)
        self.learning_rate = validate_positive("learning_rate", learning_rate)
        self.tolerance = validate_positive("tolerance", tolerance)
        self.max_steps = validate_integer("max_steps", max_steps)
        self.missing_share = validate_positive("missing_share", missing_share, below=1)
        self.kl_weight = validate_unless_auto(validate_positive, "kl_weight", kl_weight)
        self.covariate_encoder = CovariateEncoder()
        self.posterior = Posterior(poisson=likelihood == "poisson")
        self.declare("edge_weights", "infers_new_effects", "reweighting_power")

    def build_fit_config(self, network: Network) -> FitConfig:
        """Validate the settings against `network`, and return them with a covariate encoder fitted to it."""
        poisson = self.likelihood == "poisson"
        if poisson and (network.weights is None or (network.weights % 1).any()):
            setting = format_setting("model.likelihood", "poisson")
            raise LinkprobError(f"{setting} needs edge weights that are integers.")
        covariate_encoder = fit_encoder(network, self.covariates, self.device)
        if covariate_encoder.has_reciprocity and (poisson or self.objective == "paper"):
            likelihood = format_setting("model.likelihood", "bernoulli")
            raise LinkprobError(f"reciprocity needs {likelihood} and {format_setting('model.objective', 'sampled')}.")
        return FitConfig(
            effect_kind=resolve_effect_kind(network, self.degree_effects),
            poisson=poisson,
            covariate_encoder=covariate_encoder,
            objective=self.objective,
            learning_rate=self.learning_rate,
            tolerance=self.tolerance,
            max_steps=self.max_steps,
            membership_design=build_membership_design(
                network, self.membership_covariates, covariate_encoder, self.device
            ),
            kl_weight=1.0 if self.kl_weight == "auto" else self.kl_weight,
        )

    def _describe_previous_fit(self, previous: LPCM) -> PreviousFit:
        if (previous.space.directed, bool(previous.is_bipartite)) != (self.space.directed, bool(self.is_bipartite)):
            raise LinkprobError("warm_start needs a network that is directed or bipartite as the earlier one was.")
        node_indices = self.tensor(previous.vocabulary.lookup(self.vocabulary.names))
        return PreviousFit(previous.posterior, node_indices, previous.terms, previous.details())

    def _fit(self, network: Network, progress: ProgressCallback) -> None:
        config = self.build_fit_config(network)
        procedure = FitProcedure(network, config, self.starts, self.create_generator(), progress, self.checkpoint)
        if self.previous_fit is None:
            space = SearchSpace(*(getattr(self, name) for name in SearchSpace._fields))
            self.posterior, details = procedure.fit_from_scratch(space)
        else:
            self.posterior, details = procedure.fit_from_previous(self._describe_previous_fit(self.previous_fit))
        if config.poisson:
            self.edge_weights = self.tensor(network.weights, torch.float32)
        self.infers_new_effects = self.tensor(True)
        power = compute_reweighting_power(self.posterior.dim, details["kl_weight"])
        self.reweighting_power = self.tensor(power, torch.float32)
        self.covariate_encoder = config.covariate_encoder
        if self.covariate_encoder.has_reciprocity:
            impute_unknown_pairs(self.posterior, self.covariate_encoder, self.space.decode(self.unknown_ids))
        self.set_fit_metadata(**details, calibration_noise=get_ratio_noise(self.posterior.dim))

    @property
    def positions(self) -> Tensor:
        """Tensor[node_count, dim] of posterior means."""
        self.require_fitted()
        return self.posterior.positions.mean[0].detach().T

    @property
    def position_sd(self) -> Tensor:
        """Tensor[node_count] with each position's posterior standard deviation along any axis."""
        self.require_fitted()
        return self.posterior.positions.log_std[0, 0].detach().exp()

    @property
    def memberships(self) -> Tensor:
        """Tensor[node_count, clusters] with the probability of each group."""
        self.require_fitted()
        return self.posterior.mixture.memberships[0].T

    @property
    def terms(self) -> list[str]:
        """The full name of each covariate term that the fit used."""
        self.require_fitted()
        return self.covariate_encoder.terms

    @property
    def term_notes(self) -> list[str]:
        """Sentences on how ambiguous columns were read, on reference levels and on dropped terms."""
        self.require_fitted()
        return self.covariate_encoder.notes

    def node_table(self) -> pd.DataFrame:
        """Return each node's group (from 1), position, standard deviation, effects and memberships."""
        return build_node_table(self.posterior, self.nodes)

    def _rebuild_network(self) -> Network:
        """Return the training network, without its covariates."""
        has_weights = self.posterior.poisson and len(self.edge_weights) == len(self.edge_ids)  # earlier files lack them
        weights = self.edge_weights.cpu().numpy() if has_weights else None
        network = self.create_network(self.space.decode(self.edge_ids), weights)
        network.unknown_ids = self.unknown_ids.cpu()
        return network

    @cached_property
    def _coefficient_table(self) -> pd.DataFrame:
        with torch.inference_mode(False):  # the intervals use autograd
            best_start = self.posterior.select_fits(0)
            network = self._rebuild_network()
            return build_coefficient_table(best_start, self.covariate_encoder, network, self.create_generator())

    def coefficient_table(self) -> pd.DataFrame:
        """Return the coefficients in the covariates' own units, with 95% intervals that the first call computes.

        The rows are the intercept, each of `terms`, and then the membership prior's coefficients for each group. The
        intercept has no interval, since its value depends on the selected dimension and group count.
        """
        self.require_fitted()
        return self._coefficient_table.copy()

    def sample_posterior(
        self,
        draw_count: int = 1000,
        *,
        chain_count: int = 4,
        warmup_count: int = 250,
        thinning: int = 4,
        seed: int = 0,
    ) -> PosteriorSample:
        """Draw from the exact posterior by Hamiltonian Monte Carlo, for networks of up to 500 nodes.

        Args:
            draw_count: The number of draws, over all chains.
            chain_count: The number of chains, which run as one batch from the best start.
            warmup_count: The transitions of each chain that adapt the sampler and are discarded.
            thinning: The transitions for each draw.
            seed: Determines the draws.

        Returns:
            The draws with aligned positions and relabeled groups, and their convergence diagnostics.
        """
        self.require_fitted()
        config = SamplerConfig(draw_count, chain_count, warmup_count, thinning)
        validate_sampler_config(config, self.posterior)
        network = self._rebuild_network()
        if self.posterior.poisson and network.weights is None:
            raise LinkprobError("sample_posterior needs the edge weights, which this file lacks. Fit the model again.")
        generator = torch.Generator(self.device).manual_seed(validate_seed(seed))
        return sample_posterior(self.posterior.select_fits(0), self.covariate_encoder, network, config, generator)

    def candidate_table(self) -> pd.DataFrame:
        """Return the dimensions and group counts that BIC compared."""
        return pd.DataFrame(self.details()["candidates"], columns=Candidate._fields)

    def build_sections(self) -> list[Section]:
        losses = self.details().get("held_out_losses")
        if not losses:
            return []
        lines = [
            "Scores on held-out training pairs. The log loss weights links and non-links equally. The highest AUC "
            "wins, among the simplest candidate and those that clearly beat it."
        ]
        columns = [*Structure._fields, "loss", "auc"][: len(losses[0])]  # earlier files lack the AUC
        return [Section("Choice by held-out loss", lines, pd.DataFrame(losses, columns=columns))]

    def features(self, pairs: Pairs) -> Tensor:
        """Compute the latent-space mapping of Brew and Salter-Townshend.

        Args:
            pairs: A list or array of (source, target) names, or a table with those columns.

        Returns:
            Tensor[pair_count, 4 dim + 5]. `features.list_feature_names` names the columns.
        """
        indices = self.encode(pairs)
        covariates = self.covariate_encoder(self.space.canonicalize(indices))
        return compute_latent_features(self.posterior, indices, covariates)

    def place(self, neighbours: Sequence[Name]) -> Placement:
        """Infer the position of a new node, without a refit.

        Args:
            neighbours: The names of all nodes that it is linked to.

        Returns:
            Its position, variance, group memberships, and probability of a link to each node.
        """
        if isinstance(neighbours, str):
            raise LinkprobError(f"neighbours must be a list of names, such as [{neighbours!r}].")
        is_linked = torch.zeros(len(self.vocabulary), dtype=torch.bool, device=self.device)
        is_linked[self.tensor(self.vocabulary.encode(list(neighbours)))] = True
        is_possible = torch.ones_like(is_linked)
        if (side := self.space.side) is not None:
            neighbor_sides = side[is_linked].unique()
            if len(neighbor_sides) != 1:
                raise LinkprobError("In a bipartite network, neighbours must be nodes that are all of one kind.")
            is_possible = side == neighbor_sides
        return place_node(
            self.posterior,
            is_linked,
            is_possible,
            self.create_generator(),
            has_reciprocity=self.covariate_encoder.has_reciprocity,
            infer_effect=bool(self.infers_new_effects),
        )

    @torch.no_grad()
    def simulate(self, seed: int = 0) -> Network:
        """Return a network over the same nodes, from the draw of the posterior that `seed` determines."""
        self.require_fitted()
        generator = torch.Generator(self.device).manual_seed(validate_seed(seed))
        best_start_values = LatentValues(*(values[:1] for values in self.posterior.sample(generator)))
        edges = []
        counts = []
        for chunk in self.iterate_pairs():
            pairs, outcomes = sample_outcomes(
                self.posterior, self.covariate_encoder, best_start_values, chunk, generator
            )
            is_linked = outcomes > 0
            edges.append(pairs[:, is_linked].cpu())
            counts.append(outcomes[is_linked].cpu())
        weights = torch.cat(counts).numpy() if self.posterior.poisson else None
        return self.create_network(torch.cat(edges, 1), weights)
