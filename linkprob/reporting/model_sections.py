"""Report sections on the data, and on what a fitted model found in it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import pandas as pd

from linkprob.core.latent_space import LatentSpaceModel
from linkprob.core.model import Model
from linkprob.core.section import Section
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.reporting.tables import format_cell, format_names
lazy from linkprob.evaluation.goodness_of_fit import goodness_of_fit
lazy from linkprob.reporting.figures import bic, goodness
lazy from linkprob.reporting.fit_check import describe_goodness_of_fit
lazy from linkprob.reporting.interactive_map import build_interactive_map
lazy from linkprob.reporting.maps import latent_map
lazy from linkprob.reporting.plot_style import render_png

MAX_SIMULATED_PAIRS = 20_000_000  # over all the simulations for goodness of fit
MIN_SIMULATION_COUNT = 10
MAX_SIMULATION_COUNT = 50
SURPRISING_EDGE_COUNT = 10
TABULAR_DETAILS = ("candidates", "structure", "held_out_losses")  # keys of `details()` with tables of their own
GROUP_DETAILS = ("collapsed", "distinct_clusters")  # stated with the groups
INTERNAL_DETAILS = ("calibration_noise",)


def _format_notes(notes: list[str]) -> list[str]:
    return [f"Notes: {'; '.join(notes)}."] if notes else []


def _describe_links(links: LinkSet) -> list[str]:
    summary = f"{len(links):,} links over {len(links.vocabulary):,} entities"
    if columns := [name for name, values in [("times", links.times), ("types", links.types)] if values is not None]:
        summary += f", with {' and '.join(columns)}"
    lines = [f"{summary}."]
    if len(links):
        lines.append(f"A link has {links.sizes.mean():.1f} members on average, and {links.sizes.max():,} at most.")
    lines += _format_notes(links.notes)
    if (links.sizes > 1).any():
        row = int(np.argmax(links.sizes > 1))
        record = f"Link {row + 1:,}" if links.ids is None else f"{links.ids.name or 'Link'} {links.ids[row]}"
        lines.append(f"{record}: {format_names(links[row])}")
    return lines


def _describe_network(network: Network) -> list[str]:
    lines = [f"{network.format_summary()}.", *_format_notes(network.notes)]
    if network.edge_count:
        ((source, target),) = network.decode_pairs(network.space.decode(network.edge_ids[:1]))
        lines.append(f"An edge: {source} {'→' if network.directed else '–'} {target}")
    return lines


def build_data_section(data: LinkSet | Network, name: str) -> Section:
    """Describe `data` by its size, its notes and an example, so that a misread file is noticed."""
    lines = _describe_links(data) if isinstance(data, LinkSet) else _describe_network(data)
    return Section("Data" if name == "data" else f"Data: {name}", lines, terminal_row_count=1)


def find_latent_model(model: Model) -> LatentSpaceModel | None:
    """Return `model` or its first submodule that has a latent space."""
    return next((module for module in model.modules() if isinstance(module, LatentSpaceModel)), None)


def _build_details_section(model: Model, name: str) -> Section:
    details = {
        key.replace("_", " "): value
        for key, value in model.details().items()
        if key not in TABULAR_DETAILS + GROUP_DETAILS + INTERNAL_DETAILS and value not in (None, [], {})
    }
    if model.details().get("collapsed"):
        details.pop("converged", None)
    lines = [f"The fit: {format_cell(details)}."] if details else []
    return Section(f"Model: {name}", lines, terminal_row_count=len(lines))


def _describe_merged_groups(details: dict[str, Any]) -> list[str]:
    group_count = details["clusters"]
    distinct_count = details.get("distinct_clusters", group_count)
    if distinct_count == group_count:
        return []
    if distinct_count == 1:
        return [f"The {group_count} groups collapsed to one: the positions show no clusters."]
    return [f"Only {distinct_count} of the {group_count} groups are distinct. The others are empty or coincide."]


def _build_groups_section(model: LatentSpaceModel, network: Network) -> Section:
    nodes = model.node_table().assign(degree=network.degrees().numpy())
    nodes = nodes.sort_values("degree", ascending=False, kind="stable")
    rows = [(group, len(members), format_names(members["node"].tolist())) for group, members in nodes.groupby("group")]
    table = pd.DataFrame(rows, columns=["group", "nodes", "best-connected members"])
    return Section("Groups", _describe_merged_groups(model.details()), table=table, terminal_row_count=12)


def _build_coefficients_section(model: LatentSpaceModel) -> Section:
    """The terminal omits a lone intercept, and the membership prior's rows, which follow those of the terms."""
    lines = [f"Terms: {', '.join(model.terms)}."] if model.terms else []
    lines += model.term_notes
    terminal_row_count = 1 + len(model.terms) if lines else 0
    table = model.coefficient_table()
    if len(table) == 1:
        return Section("Coefficients", table=table[["term", "estimate"]])
    lines.append("The intercept has no interval, since it depends on the dimension and the group count.")
    return Section("Coefficients, with 95% intervals", lines, table, terminal_row_count=terminal_row_count)


def _build_latent_sections(model: LatentSpaceModel, network: Network) -> Iterator[Section]:
    yield Section(
        "Latent map",
        ["Colors are groups, and marker areas are degrees. In the second map, drag to zoom and hover for names."],
        pictures={"latent_map": render_png(latent_map(model))},
        plot=build_interactive_map(model),
    )
    yield _build_groups_section(model, network)

    yield _build_coefficients_section(model)

    candidates = model.candidate_table()
    if len(candidates):
        yield Section("Choice by BIC", table=candidates, pictures={"bic": render_png(bic(model))})

    simulation_count = min(MAX_SIMULATED_PAIRS // network.space.pair_count, MAX_SIMULATION_COUNT)
    if simulation_count >= MIN_SIMULATION_COUNT:
        statistics = goodness_of_fit(model, network, simulation_count)
        yield Section(
            "Goodness of fit",
            describe_goodness_of_fit(statistics),
            pictures={"goodness_of_fit": render_png(goodness(statistics))},
        )
    yield Section("Most surprising edges", table=model.surprising_links(SURPRISING_EDGE_COUNT).drop(columns="score"))


def build_model_sections(model: Model, data: LinkSet | Network, name: str) -> Iterator[Section]:
    """Yield the details of the fit, the model's own sections, and those of any latent space.

    Args:
        model: A fitted model.
        data: Its training data.
        name: What the report calls the model.
    """
    yield _build_details_section(model, name)
    yield from model.build_sections()
    latent_model = find_latent_model(model)
    if latent_model is not None and isinstance(data, Network):
        yield from _build_latent_sections(latent_model, data)
