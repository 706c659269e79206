import bz2
import gzip
import io
import lzma
import zipfile

import pytest
from reader_samples import BASKETS, format_rows

import linkprob as lp

CONTENT = format_rows(BASKETS).encode()


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_known_by_its_signature(compress, read_links):
    assert list(read_links(compress(CONTENT), "download")) == BASKETS


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_truncated_stream_is_refused(compress, read_links):
    with pytest.raises(lp.LinkprobError, match="Cannot read"):
        read_links(compress(CONTENT)[:-12])


def test_a_zip_member_keeps_its_own_suffix(read_links):
    archive = build_zip({"sets.gmt": "name\tna\ta\tb\n", "__MACOSX/._sets.gmt": "metadata"})
    assert list(read_links(archive, "download.zip")) == [("a", "b")]


def test_a_zip_of_several_files_lists_them(read_links):
    with pytest.raises(lp.LinkprobError, match=r"one\.csv, two\.csv"):
        read_links(build_zip({"one.csv": CONTENT, "two.csv": CONTENT}), "a.zip")


@pytest.mark.parametrize("name", ["NF-κB", "TGF-β", "é", "数据"])
def test_valid_utf8_is_read_as_utf8(name, read_network):
    assert read_network(f"source,target\n{name},b\nb,c\n").nodes[0] == name


def test_a_named_encoding_is_used(read_links):
    assert read_links("чай,сок\nсок,мёд,чай\n".encode("cp1251"), encoding="cp1251")[0] == ("чай", "сок")


def test_an_unknown_encoding_is_refused(read_links):
    with pytest.raises(lp.LinkprobError, match="not text in klingon"):
        read_links(CONTENT, encoding="klingon")
