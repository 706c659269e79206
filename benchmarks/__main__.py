"""python -m benchmarks [SUITE ...] [data=NAME,...|DIRECTORY] [device=cuda] [quick=true] [only=REGEX] [output=FILE]

With no suite, all run. `data` lists named data sets, such as groceries,football, which then are the only inputs. Or it
is a directory of public data, laid out as docs/results.md says. Without it only simulated inputs run. `quick` checks on
tiny inputs that each suite runs, and judges no target.
"""

import sys
from importlib import import_module
from pathlib import Path

import pandas as pd

import linkprob as lp
from benchmarks import inputs
from benchmarks.harness import Benchmark

SUITES = [
    "lpcm",
    "inference",
    "mapping",
    "completers",
    "hybrid",
    "context",
    "set_queries",
    "stack",
    "features",
    "network_queries",
    "calibration",
    "neural",
    "peers",
    "models",
    "scale",
    "readers",
    "commands",
    "large",
    "gpu",
]
NAMED_DATA_SUITES = ["completers", "hybrid", "stack", "peers"]
SETTING_NAMES = {"data", "device", "quick", "only", "output"}


def _parse_data_setting(value):
    """Return the fields of `Benchmark` that data=`value` sets. Named data sets are loaded, and so downloaded, here."""
    names = value.split(",")
    if set(names) <= set(inputs.NAMED_SETS):
        cases = [inputs.NAMED_PREFIX + name for name in dict.fromkeys(names)]
        link_sets = tuple(case for case in cases if isinstance(inputs.load_named_set(case), lp.LinkSet))
        return {"named_link_sets": link_sets, "named_networks": tuple(case for case in cases if case not in link_sets)}
    if not Path(value).is_dir():
        raise lp.LinkprobError(f"data must be a directory, or some of {', '.join(inputs.NAMED_SETS)}; got {value!r}.")
    return {"data_directory": Path(value).resolve()}


def main(arguments):
    settings = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    suites = [argument for argument in arguments if "=" not in argument]
    if set(suites) - set(SUITES) or settings.keys() - SETTING_NAMES:
        sys.exit(f"{__doc__}\nSuites: {', '.join(SUITES)}")
    benchmark = Benchmark(
        **(_parse_data_setting(settings["data"]) if "data" in settings else {}),
        device=settings.get("device", "cpu"),
        is_quick=settings.get("quick") == "true",
        case_pattern=settings.get("only", ""),
    )
    available_suites = NAMED_DATA_SUITES if benchmark.has_named_data else SUITES
    if other_suites := [suite for suite in suites if suite not in available_suites]:
        raise lp.LinkprobError(f"Named data sets run in {', '.join(available_suites)}; got {', '.join(other_suites)}.")
    output_path = Path(settings.get("output", "runs/benchmarks.csv"))
    output_path.parent.mkdir(parents=True, exist_ok=True)
    records = []
    for suite in suites or available_suites:
        print(f"\n{suite}")
        for row in import_module(f"benchmarks.{suite}").run_suite(benchmark):
            verdict = "" if benchmark.is_quick else row.verdict
            print(f"  {row.case:44} {row.metric:34} {row.value:10.4g}  {row.target:10} {verdict}".rstrip(), flush=True)
            records.append({"suite": suite, **row._asdict(), "verdict": verdict})
            pd.DataFrame(records).to_csv(output_path, index=False)
    if not records:
        raise lp.LinkprobError("No case of these suites matches the settings data and only.")
    verdicts = [record["verdict"] for record in records]
    print(f"\n{verdicts.count('met')} targets met and {verdicts.count('MISSED')} missed. Saved as {output_path}")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except lp.LinkprobError as error:
        sys.exit(f"Error: {error}")
