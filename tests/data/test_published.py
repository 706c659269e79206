"""Named data sets, against a server on loopback."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

import linkprob as lp
from linkprob.data import published
from linkprob.registry import list_config_options

CONTENT = b"a,b,c\nb,c\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """The directory that the server serves."""
    directory = tmp_path / "host"
    directory.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    entry = published.CatalogEntry("links", "Its makers", url, {"toy.csv": hashlib.sha256(CONTENT).hexdigest()})
    monkeypatch.setitem(published.CATALOG, "toy", entry)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("LINKPROB_DATA", raising=False)
    yield directory
    server.shutdown()
    server.server_close()


def test_downloads_once_and_cites(host):
    (host / "toy.csv").write_bytes(CONTENT)
    assert "Its makers" in published.load("toy").notes[-1]
    (host / "toy.csv").unlink()
    assert len(published.load("toy")) == 2


def test_refuses_a_changed_file(host):
    (host / "toy.csv").write_bytes(CONTENT + b"x,y\n")
    with pytest.raises(lp.LinkprobError, match="checksum differs"):
        published.load("toy")


def test_says_what_to_put_where_and_then_finds_it(host, tmp_path, monkeypatch):
    with pytest.raises(lp.LinkprobError, match=r"Put toy\.csv in .*cache, or .*LINKPROB_DATA"):
        published.load("toy")
    (tmp_path / "toy.csv").write_bytes(CONTENT)
    monkeypatch.setenv("LINKPROB_DATA", str(tmp_path))
    assert len(published.load("toy")) == 2


def test_every_set_has_a_config():
    assert set(published.CATALOG) <= set(list_config_options("data"))


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("groceries", "9,835 links, 169 entities"),
        ("cocktails", "989 links, 569 entities"),
        ("belgian_retail", "88,162 links, 16,470 entities"),
        ("email_enron", "10,883 links, 143 entities"),
        ("football", "115 nodes, 613 edges"),
        ("polbooks", "105 nodes, 441 edges"),
        ("facebook_ego", "61 nodes, 270 edges"),
        ("thrones", "107 nodes, 352 edges"),
        ("s50", "48 nodes"),
    ],
)
@pytest.mark.realdata
def test_named_sets(name, size, data_directory, monkeypatch):
    monkeypatch.setenv("LINKPROB_DATA", str(data_directory / "published"))
    assert size in repr(published.load(name))


@pytest.mark.realdata
def test_the_catalog_matches_the_manifest(data_directory):
    manifest = (data_directory / "published/manifest.tsv").read_text()
    for entry in published.CATALOG.values():
        assert all(checksum in manifest and entry.url + file in manifest for file, checksum in entry.files.items())
