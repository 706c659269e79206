"""Reading a network from any supported file."""

from collections.abc import Sequence
from dataclasses import replace

from linkprob.data.feature_matrix import Features
from linkprob.data.linkset import LinkSet
from linkprob.data.network import Network
from linkprob.data.readers import assembly
from linkprob.data.readers.detection import read_content
from linkprob.data.readers.edge_list import EdgeList
from linkprob.data.readers.features import read_features
from linkprob.data.readers.formats.split_archive import is_archive
from linkprob.data.readers.limits import translate_memory_error
from linkprob.data.readers.links import build_links
from linkprob.data.readers.settings import FILE_SETTINGS, LINK_SETTINGS, Column, OptionalColumn, ReadSettings
from linkprob.data.readers.side_files import read_covariates, read_nodes, read_pairs
from linkprob.data.readers.tables.grid import Grid
from linkprob.data.readers.tables.inference import infer_schema, parse_network_table
from linkprob.data.readers.tables.schema import LINK_LAYOUTS, NETWORK_LAYOUTS
from linkprob.errors import LinkprobError, format_setting
from linkprob.validation import PathLike, validate_boolean, validate_choice


def _read_edge_list(path: PathLike, settings: ReadSettings, max_size: int | None, ignore_case: bool | None) -> EdgeList:
    has_link_settings = max_size is not None or any(getattr(settings, name) is not None for name in LINK_SETTINGS)
    is_link_set = settings.layout not in NETWORK_LAYOUTS and (settings.layout is not None or has_link_settings)
    if settings.layout == "links":
        settings = replace(settings, layout=None)
    content = read_content(path, settings)
    if not is_link_set and not isinstance(content, LinkSet):
        if max_size is not None:
            raise LinkprobError(f"{format_setting('data.max_size', max_size)} applies only to a link set.")
        if isinstance(content, Grid):
            return parse_network_table(content, infer_schema(content, "prediction", settings))
        return content

    applicable = (*FILE_SETTINGS, *LINK_SETTINGS, "layout", "header", "day_first")
    settings.reject_inapplicable(applicable, f"the co-occurrence network of {path}")
    links = build_links(path, content, replace(settings, time=False, id=False, context=False), max_size, ignore_case)
    network = links.to_network()
    notes = [*links.notes, f"the co-occurrence network of {len(links):,} links"]
    return EdgeList(network.vocabulary, network.edge_index.numpy(), network.weights, directed=False, notes=notes)


def read_network(
    path: PathLike,
    *,
    layout: str | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: OptionalColumn = None,
    min_weight: float | None = None,
    label: OptionalColumn = None,
    time: OptionalColumn = None,
    day_first: bool | None = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    nodes: PathLike | None = None,
    unknown: PathLike | None = None,
    covariates: PathLike | None = None,
    pair_covariates: PathLike | None = None,
    features: PathLike | Features | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    network: str | int | None = None,
    ignore_case: bool | None = None,
    link: Column | Sequence[Column] | None = None,
    entity: Column | None = None,
    members: Column | None = None,
    separator: str | None = None,
    type: OptionalColumn = None,
    quantity: OptionalColumn = None,
    max_size: int | None = None,
) -> Network:
    """Read a network. A column is a name or a number from 1, and a setting left as None is inferred.

    Args:
        path: A file in any format of docs/data.md, optionally compressed.
        layout: "edges", "matrix" or "adjacency". "links", or a layout of `read_links`, gives the co-occurrence
            network of a link set.
        source, target: The columns of an edge's ends.
        weight: The column or attribute of weights, or False.
        min_weight: Listed pairs with a lower weight are non-links.
        label: The column that marks each pair as a link or a non-link, or False.
        time: The column of times, or False.
        directed: Whether (a, b) and (b, a) are different pairs.
        bipartite: Whether sources and targets are two kinds of node.
        nodes: A file of names, for nodes that have no edge.
        unknown: A file of pairs that were not observed.
        covariates: A table with a header and a row for each node.
        pair_covariates: A table with a header, two columns of nodes, and numbers.
        features: A table with a column of nodes and any numbers or text. Or a .npz, .npy or Matrix Market file, with a
            row for each node of `nodes` or for each node number. Or any value that `Network` takes.
        network: The name or number of a network in a Pajek project.
        day_first, header, delimiter, encoding, sheet, ignore_case: As in `read_links`.
        link, entity, members, separator, type, quantity, max_size: As in `read_links`. They imply a link set.

    Returns:
        The network, with names as text. Its `notes` say how the file was read.

    Raises:
        LinkprobError: The file is invalid or ambiguous, or a setting does not apply to it.
    """
    if layout is not None:
        validate_choice("layout", layout, [*NETWORK_LAYOUTS, "links", *LINK_LAYOUTS])
    if ignore_case is not None:
        validate_boolean("ignore_case", ignore_case)
    settings = ReadSettings.from_arguments(locals())
    with translate_memory_error(path):
        edges = _read_edge_list(path, settings, max_size, ignore_case)
    try:
        assembly.drop_non_links(edges, weight is not False, min_weight)
        listed_nodes = None if nodes is None else read_nodes(nodes, set(edges.vocabulary.names))
        assembly.add_side_files(edges, listed_nodes, unknown)
        assembly.merge_spellings(edges, ignore_case)
        result = assembly.build_network(edges, settings)
        if features is not None:
            rows = read_features(
                features,
                result.vocabulary,
                listed_nodes=listed_nodes,
                prefixes=edges.prefixes,
                ignore_case=bool(ignore_case),
                starts_at_zero=is_archive(path),
            )
            result.set_feature_rows(rows)
        node_table = None if covariates is None else read_covariates(covariates, set(result.nodes))
        pair_table = None
        if pair_covariates is not None:
            pair_table = assembly.add_prefixes(edges, read_pairs(pair_covariates, with_values=True))
        result.set_covariates(node_table, pair_table)
    except LinkprobError as error:
        raise error.__class__(f"Reading {path}: {error}") from error
    result.notes = list(dict.fromkeys(result.notes))
    return result
