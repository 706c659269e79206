"""The text of --help."""

from linkprob.cli.commands import COMMANDS, Command, format_override
lazy from linkprob.registry import list_config_options

OVERVIEW_EXAMPLE_COUNT = 2  # for each command


def _format_examples(command: Command) -> list[str]:
    return [f"  linkprob {command.name} {example}" for example in command.examples]


def format_usage() -> str:
    lines = ["Find the missing member of a set and the missing links of a network.", ""]
    lines += [f"  linkprob {command.name:8} {command.summary}" for command in COMMANDS.values()]
    lines += ["", "Examples:"]
    for command in COMMANDS.values():
        lines += _format_examples(command)[:OVERVIEW_EXAMPLE_COUNT]
    return "\n".join([*lines, "", "linkprob COMMAND --help lists its settings."])


def format_command_usage(command: Command) -> str:
    lines = [command.summary, "", "Examples:", *_format_examples(command), ""]
    if command.groups:
        lines += ["Choices:", *(f"  {group}={'|'.join(list_config_options(group))}" for group in command.groups), ""]
    settings = command.create_default_config().list_settings()
    descriptions = {format_override(setting.name, setting.value): setting.spec.description for setting in settings}
    width = max(map(len, descriptions))
    lines += ["Settings, with their defaults:"]
    lines += [f"  {override:{width}}  {description}" for override, description in descriptions.items()]
    if command.groups:
        lines += [
            "",
            "A null data setting is inferred from the file, and a null trainer setting is the model's default.",
            "Add --cfg job to a command to print all its settings, the model's included, without running it.",
        ]
    return "\n".join(lines)
