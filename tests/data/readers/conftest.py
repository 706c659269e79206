import ast
import re

import pytest

import linkprob as lp


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a temporary file, and return its path."""

    def write_file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read_links(write):
    return lambda content, name="links.csv", **settings: lp.read_links(write(content, name), **settings)


@pytest.fixture
def read_network(write):
    return lambda content, name="edges.csv", **settings: lp.read_network(write(content, name), **settings)


@pytest.fixture
def follow_remedy():
    """Expect a refusal, and read again with the first suggested remedy that starts with `keyword`."""

    def read_with_remedy(read, content, keyword, name="data.csv"):
        with pytest.raises(lp.LinkprobError) as refusal:
            read(content, name)
        remedy = re.search(rf"(?<![.\w])({re.escape(keyword)}[^(]*) \(data\.", str(refusal.value))
        assert remedy, refusal.value
        keywords = ast.parse(f"read({remedy[1]})", mode="eval").body.keywords
        return read(content, name, **{keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords})

    return read_with_remedy
