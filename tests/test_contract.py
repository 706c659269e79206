"""What every built-in model promises. A new YAML file in conf/model joins these tests by itself."""

import csv
import inspect
import logging
import pkgutil
import warnings
from functools import cache
from importlib import import_module

import pytest
import torch
from custom_models import DegreeSum, Novelty

import linkprob as lp
from linkprob import completion, prediction
from linkprob.core.model import Model
from linkprob.core.neural import NeuralModel
from linkprob.registry import get_model_config, import_model_class, list_config_options, list_model_names
from linkprob.testing import check_model
from linkprob.testing.subject import LINKS, NETWORK, PAIRS, Subject
from linkprob.testing.suite import list_checks

COMPLETERS = list_model_names("completion")
PREDICTORS = list_model_names("prediction")
MODELS = COMPLETERS + PREDICTORS
QUICK_SETTINGS = {
    "hybrid": {"queries": 100, "min_steps": 20},
    "stack": {"folds": 2, "min_steps": 20},
    "set_encoder": {"dim": 16, "trainer": {"max_epochs": 2}},
    "gcn": {"dim": 16, "trainer": {"max_epochs": 2}},
    "lpcm": {"dim": 3, "degree_effects": True, "clusters": 3, "starts": 2},
    "lpcm_svm": {"clusters": 2, "C": 20, "width": 20},
}


def create_model(name, device="cpu", **settings):
    return lp.create(name, device=device, **QUICK_SETTINGS.get(name, {}) | settings)


@cache
def get_subject(name):
    return Subject(create_model(name))


@pytest.fixture
def float64_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def get_process_state():
    loggers = logging.root.manager.loggerDict.items()
    levels = {name: logger.level for name, logger in loggers if getattr(logger, "level", 0)}
    return list(warnings.filters), csv.field_size_limit(), levels, torch.is_grad_enabled(), torch.get_num_threads()


def test_every_model_class_is_registered():
    classes = set()
    for package in (completion, prediction):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            members = vars(import_module(module.name)).values()
            classes |= {member for member in members if inspect.isclass(member) and issubclass(member, Model)}
    leaves = {cls for cls in classes if not classes & set(cls.__subclasses__()) and not inspect.isabstract(cls)}
    assert leaves <= {import_model_class(get_model_config(name)["_target_"]) for name in MODELS}
    assert sorted(MODELS) == list_config_options("model")


@pytest.mark.parametrize(
    ("name", "check"),
    [(name, check) for name in MODELS for check in list_checks(create_model(name))],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_built_in_model_passes(name, check):
    check(get_subject(name))


@pytest.mark.parametrize("model_class", [DegreeSum, Novelty])
def test_documented_custom_model_passes(model_class):
    check_model(model_class(device="cpu"))


@pytest.mark.parametrize("name", MODELS)
class TestEveryModel:
    def test_registry_name_is_the_config_name(self, name):
        assert create_model(name).registry_name == name

    def test_yaml_and_constructor_agree(self, name):
        config = get_model_config(name)
        parameters = inspect.signature(import_model_class(config.pop("_target_"))).parameters
        defaults = {key: parameter.default for key, parameter in parameters.items()}
        assert config | {"seed": 0, "device": "auto"} == defaults

    def test_fit_neither_reads_nor_changes_process_wide_state(self, name, request):
        subject = get_subject(name)
        expected_scores = subject.scores
        # This comes first, since libraries may add warning filters when they are imported.
        expected_table = subject.compute_top_table(subject.model)
        request.getfixturevalue("float64_default")
        state = get_process_state()
        model = subject.fit()
        if isinstance(model, NeuralModel):  # stock layers follow the default dtype, and draw other initial weights
            assert torch.equal(subject.compute_scores(model).isfinite(), expected_scores.isfinite())
        else:
            torch.testing.assert_close(subject.compute_scores(model), expected_scores)
        assert len(subject.compute_top_table(model)) == len(expected_table)
        assert get_process_state() == state

    def test_loading_ignores_the_default_device(self, name, tmp_path):
        subject = get_subject(name)
        expected_table = subject.compute_top_table(subject.model)
        with torch.device("meta"):
            subject.model.save(tmp_path / "model.safetensors")
            table = subject.compute_top_table(lp.load(tmp_path / "model.safetensors", device="cpu"))
        assert table.equals(expected_table)

    def test_unfitted_model_refuses_queries(self, name):
        with pytest.raises(lp.LinkprobError, match="not been fitted"):
            get_subject(name).compute_scores(create_model(name))

    def test_data_of_the_other_task_is_refused(self, name):
        with pytest.raises(lp.LinkprobError, match="needs a"):
            create_model(name).fit(NETWORK if name in COMPLETERS else LINKS)

    def test_unknown_setting_is_refused(self, name):
        with pytest.raises(lp.LinkprobError, match="no setting 'color'"):
            create_model(name, color=1)

    def test_oversized_seed_is_refused(self, name):
        with pytest.raises(lp.LinkprobError, match="seed must be an integer of at most"):
            create_model(name, seed=10**19)

    @pytest.mark.gpu
    def test_passes_on_a_gpu(self, name):
        check_model(create_model(name, device="cuda"))

    @pytest.mark.gpu
    @pytest.mark.parametrize(("source", "target"), [("cuda", "cpu"), ("cpu", "cuda")])
    def test_file_loads_on_another_device(self, name, source, target, tmp_path):
        subject = Subject(create_model(name, device=source))
        subject.model.save(tmp_path / "model.safetensors")
        loaded = lp.load(tmp_path / "model.safetensors", device=target)
        assert loaded.device.type == target
        torch.testing.assert_close(subject.compute_scores(loaded), subject.scores, atol=0.02, rtol=1e-3)


@pytest.mark.parametrize("name", COMPLETERS)
class TestEveryCompleter:
    def test_unknown_name_gets_suggestions(self, name):
        entity = LINKS.entities[0]
        with pytest.raises(lp.UnknownNameError, match=f"Did you mean '{entity}'"):
            get_subject(name).model.complete([entity.upper()])

    def test_unknown_name_can_be_ignored(self, name):
        model = get_subject(name).model
        entity = LINKS.entities[0]
        assert model.complete([entity, "nobody"], on_unknown="ignore").equals(model.complete([entity]))

    def test_query_of_only_ignored_names_gets_informative_scores(self, name):
        table = get_subject(name).model.complete(["nobody"], k=30, on_unknown="ignore")
        assert table.score.nunique() > 5


@pytest.mark.parametrize("name", PREDICTORS)
class TestEveryPredictor:
    def test_unknown_name_gets_suggestions(self, name):
        with pytest.raises(lp.UnknownNameError, match="Did you mean 'n1'"):
            get_subject(name).model.score([("N1", "n2")])

    def test_only_a_probabilistic_model_gives_probabilities(self, name):
        model = get_subject(name).model
        assert ("probability" in model.missing_links(1)) == model.gives_probabilities
        if not model.gives_probabilities:
            with pytest.raises(lp.LinkprobError, match="not probabilities"):
                model.predict_proba(PAIRS)
