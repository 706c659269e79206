"""Every reader, at three sizes."""

import gzip
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

import linkprob as lp
from benchmarks.harness import Row, measure_time
from benchmarks.inputs import SEED
from linkprob.data import simulate
from linkprob.data.readers.queries import iterate_queries

MILLION = 1_000_000


def _format_lines(links, separator=","):
    return "".join(f"{separator.join(link)}\n" for link in links)


def write_links(links, path):
    path.write_text(_format_lines(links))


def write_table(data, path):
    data.to_pandas().to_csv(path, index=False)


def _write_gzipped_links(links, path):
    path.write_bytes(gzip.compress(_format_lines(links).encode(), 1))


def _write_list_column(links, path):
    table = pd.DataFrame({"title": "A title, too", "authors": _format_lines(links, "; ").splitlines()})
    table.to_csv(path, index=False)


def _write_simplices(links, path):
    path.write_text("\n".join(map(str, links.sizes.tolist())))
    path.with_name("x-simplices.txt").write_text("\n".join(map(str, (links.members + 1).tolist())))


def _write_bibtex(links, path):
    path.write_text("".join(f"@article{{k{row}, author={{{' and '.join(link)}}}}}\n" for row, link in enumerate(links)))


def _write_one_hot(links, path):
    pd.DataFrame(links.to_scipy(np.int8)[:, :100].toarray(), columns=links.entities[:100]).to_csv(path, index=False)


def _write_matrix(network, path):
    pd.DataFrame(network.to_scipy().toarray().astype(int), network.nodes, network.nodes).to_csv(path)


def _wrap_networkx_writer(write_graph):
    return lambda network, path: write_graph(network.to_networkx(), path)


# Each file's writer, and the largest count of links or edges.
LINK_FILES = {
    "lines.csv": (write_links, MILLION),
    "lines.csv.gz": (_write_gzipped_links, MILLION),
    "long.csv": (write_table, MILLION),
    "long.parquet": (lambda links, path: links.to_pandas().to_parquet(path), MILLION),
    "lists.csv": (_write_list_column, MILLION),
    "x-nverts.txt": (_write_simplices, MILLION),
    "onehot.csv": (_write_one_hot, 100_000),
    "hif.json": (lp.write_hif, 100_000),
    "long.xlsx": (lambda links, path: links.to_pandas().to_excel(path, index=False), 10_000),
    "papers.bib": (_write_bibtex, 10_000),
}
NETWORK_FILES = {
    "edges.csv": (write_table, MILLION),
    "edges.mtx": (lambda network, path: mmwrite(path, network.to_scipy()), MILLION),
    "matrix.csv": (_write_matrix, 10_000),
    "graph.gml": (_wrap_networkx_writer(nx.write_gml), 100_000),
    "graph.graphml": (_wrap_networkx_writer(nx.write_graphml), 100_000),
    "graph.gexf": (_wrap_networkx_writer(nx.write_gexf), 100_000),
    "graph.net": (_wrap_networkx_writer(nx.write_pajek), 100_000),
}


def _time_reader(benchmark, path):
    return measure_time(lp.read_links if path.name in LINK_FILES else lp.read_network, path).seconds


def _time_query_reader(benchmark, path, known):
    return measure_time(lambda: sum(len(links) for links, _ in iterate_queries(path, known))).seconds


def _time_feature_reader(benchmark, path):
    return measure_time(lambda: lp.read_network(path, features=path)).seconds


def _write_features(path, node_count):
    rng = np.random.default_rng(SEED)
    matrix = sparse.random_array((node_count, 10_000), density=0.005, format="csr", dtype=np.float32, rng=rng)
    parts = {f"x_{name}": getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    np.savez(path, edges=rng.integers(node_count, size=(5 * node_count, 2)), **parts)


def _measure_side_readers(benchmark, directory):
    for file_name in ("long.csv", "long.parquet"):
        sizes = {f"queries in {file_name}, {size:,}": size for size in (100, MILLION // 10, MILLION)}
        for case in benchmark.select_cases(sizes):
            links = simulate.teams(sizes[case], min(sizes[case] // 5, 20_000), seed=SEED)
            LINK_FILES[file_name][0](links, directory / file_name)
            yield case, benchmark.run_isolated(_time_query_reader, directory / file_name, links.entities)
    node_counts = {f"features.npz, {count:,} × 10,000": count for count in (100, 100_000)}
    for case in benchmark.select_cases(node_counts):
        _write_features(directory / "features.npz", node_counts[case])
        yield case, benchmark.run_isolated(_time_feature_reader, directory / "features.npz")


def _simulate_data(file_name, size):
    if file_name in LINK_FILES:
        return simulate.teams(size, size // 5, seed=SEED)
    return simulate.latent_clusters(size // 5, 10, seed=SEED).network


def run_suite(benchmark):
    for file_name, (write_file, max_size) in (LINK_FILES | NETWORK_FILES).items():
        sizes = {f"{file_name}, {size:,}": size for size in (max(max_size // 10_000, 100), max_size // 10, max_size)}
        for case in benchmark.select_cases(sizes):
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, file_name)
                write_file(_simulate_data(file_name, sizes[case]), path)
                seconds, peak_gigabytes, _ = benchmark.run_isolated(_time_reader, path)
            yield Row(case, "seconds", seconds, maximum=5 if sizes[case] == MILLION else None)
            yield Row(case, "peak GB", peak_gigabytes)
    with tempfile.TemporaryDirectory() as directory:
        for case, (seconds, peak_gigabytes, _) in _measure_side_readers(benchmark, Path(directory)):
            yield Row(case, "seconds", seconds)
            yield Row(case, "peak GB", peak_gigabytes, maximum=1.2)
