"""The command line: it turns arguments into a config, and calls `linkprob.runs`."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from linkprob import __version__
from linkprob.errors import LinkprobError, format_suggestions, use_setting_formatter
lazy from linkprob.cli.commands import COMMANDS, format_override
lazy from linkprob.cli.launch import launch_command
lazy from linkprob.cli.usage import format_command_usage, format_usage
lazy from linkprob.reporting.terminal import sanitize_text

HELP_FLAGS = ("-h", "--help")
INTERRUPTED_EXIT_STATUS = 130
GC_THRESHOLD = 200_000


def _dispatch_command(arguments: Sequence[str]) -> None:
    name, *command_arguments = arguments or ["--help"]
    if name == "--version":
        print(f"linkprob {__version__}")
    elif name in (*HELP_FLAGS, "help"):
        print(format_usage())
    elif name not in COMMANDS:
        suggestions = format_suggestions(name, COMMANDS)
        raise LinkprobError(f"There is no command {name!r}.{suggestions} Commands: {', '.join(COMMANDS)}.")
    elif any(flag in command_arguments for flag in HELP_FLAGS):
        print(format_command_usage(COMMANDS[name]))
    else:
        with use_setting_formatter(format_override):
            launch_command(COMMANDS[name], command_arguments)


def _build_exit(message: str) -> SystemExit:
    return SystemExit("\n".join(map(sanitize_text, f"Error: {message}".split("\n"))))


def _configure_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for names that the terminal cannot encode
    # Collecting among the objects that imports create, as they load and at exit, costs a short command a second.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's error ends in a short message and exit status 1.

    Args:
        arguments: The command and its arguments. The default is those of the process.
    """
    _configure_process()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _dispatch_command(arguments)
    except LinkprobError as error:
        raise _build_exit(str(error)) from None
    except KeyboardInterrupt:
        hint = "" if "predict" in arguments[:1] else " The same command resumes the run."
        print(f"Interrupted.{hint}", file=sys.stderr)
        sys.exit(INTERRUPTED_EXIT_STATUS)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        location = f": {error.filename}" if error.filename else ""
        raise _build_exit(f"{error.strerror or error}{location}.") from None
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error):
            raise
        raise _build_exit(
            "out of memory. Omit the largest links with data.max_size=N, or use a lighter model."
        ) from None
