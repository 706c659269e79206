import contextlib
import json

import numpy as np
import pytest
from reader_samples import BASKETS, EDGES, format_rows, to_pair_set, to_sets

import linkprob as lp

NODES = sorted({node for edge in EDGES for node in edge})
NUMBERED = [(NODES.index(source) + 1, NODES.index(target) + 1) for source, target in EDGES]
XML_NODES = "".join(f'<node id="{node}"/>' for node in NODES)
XML_EDGES = "".join(f'<edge source="{source}" target="{target}"/>' for source, target in EDGES)

LINK_FILES = {
    "ris": "".join("TY  - JOUR\n" + "".join(f"AU  - {name}\n" for name in link) + "ER  - \n" for link in BASKETS),
    "wos": "FN Export\nVR 1.0\n" + "".join("PT J\nAU " + "\n   ".join(link) + "\nER\n\n" for link in BASKETS) + "EF",
    "wos_table": "PT\tAU\tTI\n" + "".join(f'J\t{"; ".join(link)}\t"Open quote\n' for link in BASKETS),
    "medline": "".join("PMID- 1\n" + "".join(f"FAU - {name}\n" for name in link) + "\n" for link in BASKETS),
    "bibtex": "".join(f"@book{{key, author={{{' and '.join(link)}}}}}\n" for link in BASKETS),
    "json": json.dumps(BASKETS, indent=1),
    "json_lines": "\n".join(map(json.dumps, BASKETS)),
    "hif": json.dumps(
        {"incidences": [{"edge": row, "node": name} for row, link in enumerate(BASKETS) for name in link]}
    ),
}
NETWORK_FILES = {
    "pajek": f"*Vertices 5\n{format_rows(enumerate(NODES, 1), ' ')}*Edges\n{format_rows(NUMBERED, ' ')}",
    "gml": "graph [\n"
    + "".join(f'node [ id {number} label "{node}" ]\n' for number, node in enumerate(NODES, 1))
    + "".join(f"edge [ source {source} target {target} ]\n" for source, target in NUMBERED)
    + "]",
    "graphml": f'<?xml version="1.0"?>\n<!-- a > b -->\n<graphml><graph>{XML_NODES}{XML_EDGES}</graph></graphml>',
    "gexf": f"<gexf><graph><nodes>{XML_NODES}</nodes><edges>{XML_EDGES}</edges></graph></gexf>",
    "node_link": json.dumps(
        {"nodes": [{"id": node} for node in NODES], "links": [{"source": a, "target": b} for a, b in EDGES]}
    ),
    "attribute_dicts": "".join(f"{source} {target} {{'weight': 2, 'kind': 'a'}}\n" for source, target in EDGES),
}
OTHER_FILES = {
    "GDF": "nodedef>name VARCHAR\na\nb\nedgedef>node1 VARCHAR,node2 VARCHAR\na,b\n",
    "UCINET DL": "dl n=2\nformat=edgelist1\ndata:\n1 2\n",
    "SPMF": "1 2 -1 3 -1 -2\n2 -1 3 -1 -2\n",
    "ARFF": "% baskets\n@relation baskets\n@attribute a {t}\n@data\nt\n",
    "DOT": "digraph G {\na -> b;\n}\n",
    "DIMACS": "c comment\np edge 2 1\ne 1 2\n",
    "EndNote": "%0 Journal Article\n%A Lee, K\n%A Roy, A\n",
    "HTML": "<!DOCTYPE html>\n<html><body>a, b</body></html>\n",
    "Git LFS": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "PDF": "%PDF-1.7\n",
}


@pytest.mark.parametrize("name", ["export.txt", "export.csv", "export.gml"])
@pytest.mark.parametrize("kind", LINK_FILES)
def test_a_link_format_is_known_whatever_its_suffix(kind, name, read_links):
    assert to_sets(read_links(LINK_FILES[kind], name)) == to_sets(BASKETS)


@pytest.mark.parametrize("name", ["export.txt", "export.csv", "export.bib"])
@pytest.mark.parametrize("kind", NETWORK_FILES)
def test_a_network_format_is_known_whatever_its_suffix(kind, name, read_network):
    assert to_pair_set(read_network(NETWORK_FILES[kind], name).edges) == to_pair_set(EDGES)


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_an_unsupported_format_is_refused_by_name(kind, read_links, read_network):
    for read in (read_links, read_network):
        with pytest.raises(lp.LinkprobError, match=f"{kind}.*not supported"):
            read(OTHER_FILES[kind], "export.txt")


@pytest.mark.parametrize("kind", NETWORK_FILES)
def test_a_network_read_as_links_is_its_edges_or_an_error(kind, read_links):
    try:
        links = read_links(NETWORK_FILES[kind], "export.txt")
    except lp.LinkprobError as error:
        assert "holds a network" in str(error)
    else:
        assert to_pair_set(links) == to_pair_set(EDGES)


@pytest.mark.parametrize("kind", LINK_FILES)
def test_links_read_as_a_network_are_their_co_occurrences_or_an_error(kind, read_network):
    try:
        network = read_network(LINK_FILES[kind], "export.txt")
    except lp.LinkprobError as error:
        assert "layout='links'" in str(error)
    else:
        assert to_pair_set(network.edges) == to_pair_set(lp.LinkSet(BASKETS).to_network().edges)


def test_a_layout_overrides_a_suffix(read_network, follow_remedy):
    assert follow_remedy(read_network, format_rows(EDGES), "layout", "edges.net").edge_count == len(EDGES)


@pytest.mark.parametrize("kind", [*LINK_FILES, *NETWORK_FILES])
def test_a_damaged_file_raises_only_linkprob_errors(kind, read_network):
    content = (LINK_FILES | NETWORK_FILES)[kind].encode()
    rng = np.random.default_rng(0)
    for _ in range(15):
        start, stop = np.sort(rng.integers(len(content), size=2))
        with contextlib.suppress(lp.LinkprobError):
            network = read_network(content[:start] + content[stop:], "export.txt")
            assert all(isinstance(node, str) for node in network.nodes)
