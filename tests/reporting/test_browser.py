"""TensorBoard and a report, as a browser shows them."""

import contextlib
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from linkprob.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP_NAME = "<img src=x onerror=alert(1)>"
FIND_MARKUP_POINTS = """data => data.flatMap((trace, curveNumber) => (trace.text || []).flatMap(
    (text, pointNumber) => text.includes('onerror') ? [{curveNumber, pointNumber}] : []))"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)
        page = browser.new_page(viewport={"width": 1800, "height": 1000})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        expect.set_options(timeout=30_000)
        yield page
        browser.close()


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser")
    names = [MARKUP_NAME, *(f"n{index}" for index in range(19))]
    rows = [f"{name},{names[index - step]}\n" for index, name in enumerate(names) for step in (1, 2)]
    (directory / "edges.csv").write_text("".join(rows))
    with contextlib.chdir(directory):
        main(["train", "model=lpcm", "model.clusters=2", "model.starts=2", "data.path=edges.csv"])
        main(["train", "model=ease"])
    return directory / "runs"


def wait_until_runs_are_loaded(page, url):
    """TensorBoard finds the runs, and the Projector's files, in the background."""
    for _ in range(150):
        plugins = page.request.get(f"{url}data/plugins_listing").json()
        text_tags = page.request.get(f"{url}data/plugin/text/tags").json()
        if plugins["projector"]["enabled"] and len(text_tags) == 2 and "Groups" in str(text_tags):
            return
        page.wait_for_timeout(200)
    pytest.fail("TensorBoard did not load the runs.")


@pytest.fixture
def report(page, runs_directory):
    page.goto((runs_directory / "lpcm-edges" / "report.html").as_uri())
    return page


@pytest.fixture(scope="module")
def tensorboard_url(page, runs_directory):
    options = [f"--logdir={runs_directory}", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    command = [sys.executable, "-m", "tensorboard.main", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[0] for line in server.stderr if (match := re.search(r"http://127\S+", line)))
            wait_until_runs_are_loaded(page, url)
            yield url
        finally:
            server.terminate()


def test_the_report_shows_its_pictures_and_every_node(report):
    assert report.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth > 0)")
    assert report.locator(".plot .point").count() == 20


def test_hovering_shows_a_name_as_text(report):
    report.evaluate(f"plot => Plotly.Fx.hover(plot, ({FIND_MARKUP_POINTS})(plot.data))", report.query_selector(".plot"))
    expect(report.locator(".hovertext")).to_contain_text(MARKUP_NAME)


def test_tensorboard_shows_the_columns_of_both_runs_and_every_tab(page, tensorboard_url):
    page.goto(f"{tensorboard_url}#hparams")
    for column in ("model.penalty", "model.dim", "held_out/auc", "held_out/mrr"):
        expect(page.get_by_role("checkbox", name=column, exact=True)).to_be_visible()
    for tab in ("Scalars", "Images", "Histograms", "Text", "PR Curves", "Projector"):
        expect(page.get_by_role("tab", name=tab)).to_be_attached()


def test_tensorboard_shows_a_name_as_text(page, tensorboard_url):
    page.goto(f"{tensorboard_url}#text")
    page.get_by_role("button", name="Groups").click()
    expect(page.locator("tf-text-dashboard")).to_contain_text(MARKUP_NAME)
