"""The manual has an entry for every public call, and exactly one for every setting."""

import inspect
import pkgutil
import re
from collections import Counter
from itertools import product
from pathlib import Path

import torch
import yaml

import linkprob as lp
from linkprob.cli.commands import COMMANDS
from linkprob.registry import CONFIG_DIRECTORY, get_model_config, import_model_class, list_config_options

ROOT = Path(__file__).parents[1]
MODEL_CLASSES = {name: import_model_class(get_model_config(name)["_target_"]) for name in list_config_options("model")}
CLASSES_BY_RECEIVER = {
    **dict.fromkeys(["links", "LinkSet"], (lp.LinkSet,)),
    **dict.fromkeys(["network", "Network"], (lp.Network,)),
    **dict.fromkeys(["model", "self"], tuple(MODEL_CLASSES.values())),
}
# Methods and properties that only linkprob's own modules use.
INTERNAL_NAMES = """
    add_attribute_entities add_nodes apply_device_setting build_fit_config build_pair_table build_sections clear_cache
    clear_context device_setting
    community_vectors compute_calibration_curve compute_hashes compute_identity compute_member_weights
    compute_training_features count_entities create_network data_type decode_pairs degrees drop_edges edge_index encode
    encode_nodes encode_one encode_queries find_topk format_summary from_indices get_contents get_embeddings
    get_entity_attributes get_excluded_ids get_ids get_link_indices has_log_scale is_unknown iterate_pairs
    iterate_scores missing_odds non_link_count non_link_sample plan rename_entities require_fitted sample_pairs
    score_rows select select_before select_config set_attributes set_covariates set_feature_rows set_features
    set_fit_metadata set_network set_vocabulary sort_by_frequency space sum_link_sizes validate_pair_count vocabulary
"""
PAGES_BY_GROUP = {"": "configuration", "data": "data", "protocol": "evaluation", "trainer": "training"}


def iterate_table_rows(page):
    """Yield each row of each table, as the code spans of its cells by column name."""
    for table in re.findall(r"(?m)(?:^\|.*\n)+", page.read_text("utf-8")):
        header, _, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
        for row in rows:
            yield {name.strip(): re.findall(r"`(.*?)`", cell) for name, cell in zip(header, row, strict=True)}


def read_entries():
    """Return the first column of the API reference as (qualified name, text after it)."""
    spans = [span for row in iterate_table_rows(ROOT / "docs/api.md") for span in next(iter(row.values()))]
    return [re.fullmatch(r"([\w.]+)(.*)", span).groups() for span in spans]


def resolve_functions(name):
    """Return what an entry may refer to. A method's name can occur in several classes."""
    receiver, _, attribute = name.partition(".")
    if receiver in CLASSES_BY_RECEIVER:
        return [getattr(cls, attribute) for cls in CLASSES_BY_RECEIVER[receiver] if hasattr(cls, attribute)]
    return [pkgutil.resolve_name(re.sub(r"^lp\.", "linkprob.", name))]


def test_every_public_name_has_an_entry():
    documented = {name for name, _ in read_entries()}
    assert {f"lp.{name}" for name in lp.__all__} - documented == {"lp.testing"}
    documented_methods = {
        (cls, name.partition(".")[2])
        for name in documented
        for cls in CLASSES_BY_RECEIVER.get(name.partition(".")[0], ())
    }
    skipped_names = {*INTERNAL_NAMES.split(), *dir(torch.nn.Module)}
    missing = {
        name
        for cls in [lp.LinkSet, lp.Network, *MODEL_CLASSES.values()]
        for name, member in inspect.getmembers(cls)
        if (callable(member) or hasattr(member, "__get__")) and (cls, name) not in documented_methods
    }
    assert {name for name in missing - skipped_names if not name.startswith("_")} == set()


def test_every_import_in_the_manual_has_an_entry():
    documented = "\n".join(name for name, _ in read_entries())
    for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("notebooks/*.ipynb")]:
        for module, names in re.findall(r"from (linkprob[\w.]*) import ([\w, ]+)", path.read_text("utf-8")):
            for name in names.split(", "):
                assert f"{module}.{name}" in documented


def test_entries_have_the_real_parameters():
    for name, signature in read_entries():
        if not signature:
            continue
        shown = re.findall(r"[(,] ?\**(\w+)", signature)
        actual = [
            [parameter for parameter in inspect.signature(function).parameters if parameter != "self"]
            for function in resolve_functions(name)
        ]
        if "..." in signature or "**settings" in signature:  # the other parameters are listed elsewhere
            assert any(set(shown) - {"settings"} <= set(parameters) for parameters in actual), name
        else:
            assert shown in actual, name


def list_settings():
    """Return (owner, name) for every setting. The owner is a model, a data set or an experiment, or else a page."""
    settings = {
        ("data", name) for read in (lp.read_links, lp.read_network) for name in inspect.signature(read).parameters
    }
    for command in COMMANDS.values():
        settings |= {("configuration", group) for group in command.groups}
        for setting in command.create_default_config().list_settings():
            group, _, name = setting.key.rpartition(".")
            settings.add((PAGES_BY_GROUP[group], name))
    for owner, cls in MODEL_CLASSES.items():
        settings |= {(owner, name) for name in inspect.signature(cls).parameters if name not in ("seed", "device")}
    for path in [*CONFIG_DIRECTORY.glob("data/*.yaml"), *CONFIG_DIRECTORY.glob("experiment/*.yaml")]:
        keys = yaml.safe_load(path.read_bytes()) or {}
        settings |= {(path.stem, name) for name in keys if name not in ("_target_", "name")}
    return settings


def test_every_setting_has_exactly_one_entry():
    entry_counts = Counter()
    for page in ROOT.glob("docs/*.md"):
        for row in iterate_table_rows(page):
            names = [re.match(r"\w*", span)[0] for span in row.get("Setting", [])]
            owners = row.get("Model") or row.get("Data set") or row.get("Experiment") or [page.stem]
            entry_counts.update(product(owners, names))
    assert entry_counts == Counter(list_settings())
