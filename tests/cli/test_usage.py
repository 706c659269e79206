import subprocess
import sys

import pytest
import yaml

from linkprob.cli.commands import COMMANDS


def test_help_imports_neither_torch_nor_hydra():
    code = "import sys, linkprob.cli; linkprob.cli.main(['train', '--help'])\n"
    code += "assert {'torch', 'hydra'}.isdisjoint(sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "model=adamic_adar|" in process.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_each_setting_of_the_composed_config(cli, command):
    config = yaml.safe_load(cli(f"{command} --cfg job"))
    nested_groups = ("data", "protocol", "trainer")
    keys = {key for key in config if key not in (*COMMANDS[command].groups, *nested_groups)}
    keys |= {f"{group}.{key}" for group in nested_groups for key in config.get(group, {})}
    usage = cli(f"{command} --help")
    assert {key for key in keys if f"\n  {key}=" not in usage} <= {"data._target_", "protocol.name"}
    assert len(keys) > 10
