"""The manual's commands and examples, run page by page on files of the names that it uses."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from run_helpers import skip_drawing

from linkprob.data import embedded, simulate
from linkprob.registry import list_config_options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CODE_BLOCK = re.compile(r"(?:`([\w/.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
# These take minutes, need public data, or are run by tests/cli/test_sweep.py, so only their settings are checked.
COMPOSE_ONLY = re.compile(r"experiment=|hydra/(launcher|sweeper)=|\$DATA|\.npz")
CHEAPER_SETTINGS = {
    "seed=0,1,2": "seed=0",
    "dim=2,4,8": "dim=2",
    "tag(log,interval(0.1,100))": "1",
    "dim=8,32": "dim=8",
    "train model=hybrid": "train model=hybrid model.queries=100 model.min_steps=5 model.member_count=1 top=2",
    "train model=stack": "train model=stack model.folds=1 model.min_steps=10 model.member_count=1 top=2",
    "train model=lpcm": "train model=lpcm model.dim=2 model.degree_effects=false model.clusters=2 model.max_steps=30",
    "learning_rate=0.01,0.1": "learning_rate=0.1 trainer.max_epochs=2",
    "train warm_start": "train top=2 warm_start",
    "runs/papers surprising=true": "runs/papers surprising=true folds=2",
}
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def write_example_files():
    names = {"lab0-0": "whole milk", "lab0-1": "butter", "lab0-2": "eggs"}
    baskets = [[names.get(name, name) for name in link] for link in simulate.teams(120, 30)]
    for file, rows in {"baskets.csv": baskets[:100], "later.csv": baskets[100:], "partial.csv": baskets[:3]}.items():
        Path(file).write_text("".join(f"{','.join(row)}\n" for row in rows))
    orders = [(f"c{row % 20}", f"2024-01-{row // 20 + 1:02}", item) for row in range(120) for item in baskets[row]]
    pd.DataFrame(orders, columns=["customer", "date", "item"]).to_csv("orders.csv", index=False)
    network = embedded.lesmis()
    network.to_pandas().to_csv("edges.csv", index=False)
    pd.DataFrame({"name": network.nodes, "age": list(map(len, network.nodes))}).to_csv("people.csv", index=False)
    Path("unobserved.csv").write_text("source,target\nCosette,Gavroche\n")


def assert_same_output(output, expected):
    """Near ties may swap with the processor, so words are compared sorted. So are decimals, within a tolerance."""
    decimal = re.compile(r"-?\d+\.\d+")
    assert sorted(decimal.sub("#", output).split()) == sorted(decimal.sub("#", expected).split())
    values, expected_values = (sorted(map(float, decimal.findall(text))) for text in (output, expected))
    assert values == pytest.approx(expected_values, abs=0.15)


def check_command(cli, command_line):
    arguments = shlex.split(command_line, comments=True)
    command_line = shlex.join(arguments)
    for setting, cheaper_setting in CHEAPER_SETTINGS.items():
        command_line = command_line.replace(setting, cheaper_setting)
    if COMPOSE_ONLY.search(command_line):
        assert "seed: 0" in cli(f"{command_line.replace(' -m ', ' ')} --cfg job")
        return
    with skip_drawing():
        output = cli(command_line)
    assert not re.search(r"Failed|failed|Traceback", output)
    if "--help" in arguments or "--cfg" in arguments:
        assert "seed" in output
    elif arguments[0] == "predict":
        assert re.search(r"Wrote [1-9]|score|probability|surprise", output)
    elif "-m" in arguments:
        assert Path(re.search(r"Saved as (.*)", output)[1]).is_file()
    else:
        assert Path(re.search(r"Saved in (.*)", output)[1], "report.html").is_file()


@for_each_page
def test_examples_run(page, cli, capsys, tmp_path, monkeypatch):
    if page.parent.name != "guides":  # a guide writes its own
        write_example_files()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_models", raising=False)
    namespace = {}
    output = ""
    for file, language, code in CODE_BLOCK.findall(page.read_text("utf-8")):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code)
        elif language == "python":
            Path("example.py").write_text(code)
            with skip_drawing():
                namespace = runpy.run_path("example.py", namespace)
            output = capsys.readouterr().out
        elif language == "text" and output:
            assert_same_output(output, code)
        for command_line in re.findall(r"(?m)^linkprob (.*)", code.replace("\\\n", "")):
            check_command(cli, command_line)


@for_each_page
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("group", "page"), [("model", "models"), ("data", "data"), ("protocol", "evaluation")])
def test_every_choice_is_in_the_manual(group, page):
    words = set(re.findall(r"\w+", (ROOT / f"docs/{page}.md").read_text("utf-8")))
    assert set(list_config_options(group)) - words <= {"auto"}
