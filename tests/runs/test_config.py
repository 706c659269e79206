import inspect

import pytest

import linkprob as lp
from linkprob.evaluation.tasks import TASKS
from linkprob.runs.config import CompareConfig, DataConfig, PredictConfig, ProtocolConfig, TrainConfig


def list_parameter_names(*functions):
    parameters = [parameter for function in functions for parameter in inspect.signature(function).parameters.values()]
    return {parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD}


def test_data_settings_are_the_keywords_of_the_readers():
    assert DataConfig().to_dict().keys() == list_parameter_names(lp.read_links, lp.read_network)


def test_protocol_settings_are_the_keywords_of_the_protocols():
    names = list_parameter_names(*(function for task in TASKS.values() for function in task.protocols.values()))
    data_names = {"links", "network", "test", "test_negatives", "validation", "validation_negatives"}
    assert ProtocolConfig().to_dict().keys() - {"path", "validation_path"} == names - data_names - {"seed"}


@pytest.mark.parametrize("config_type", [TrainConfig, CompareConfig, PredictConfig])
def test_from_dict_inverts_to_dict(config_type):
    config = config_type(overwrite=True, extra={"trial": 1})
    assert config_type.from_dict(config.to_dict()) == config


def test_a_key_may_differ_from_its_attribute():
    config = TrainConfig.from_dict({"output_dir": "run", "data": {"path": "a.csv", "links": 5}})
    assert config.output_directory == "run"
    assert config.data == DataConfig(path="a.csv", extra={"links": 5})


def test_input_paths_are_the_files_that_settings_name():
    data = DataConfig(path="a.csv", nodes=60, covariates="b.csv", attributes="d.csv", features="e.csv")
    config = TrainConfig(data=data, protocol=ProtocolConfig(path="c.csv"), output_directory="run")
    assert sorted(map(str, config.list_input_paths())) == ["a.csv", "b.csv", "c.csv", "d.csv", "e.csv"]


@pytest.mark.parametrize(("name", "value"), [("top", -1), ("seed", 10**20), ("refit", "no"), ("overwrite", None)])
def test_an_invalid_value_is_refused(name, value):
    with pytest.raises(lp.LinkprobError, match=f"^{name} must be"):
        TrainConfig(**{name: value})
