"""The `alignlab` command. Subcommands import their heavy libraries only once they run."""

import argparse
import os
import sys
from collections.abc import Sequence

from alignlab.commands import cluster, dashboards, data, register, report, run, scenes
from alignlab.core.errors import one_line

_COMMANDS = {
    command.__name__.rpartition(".")[2]: command
    for command in (run, register, cluster, scenes, data, report, dashboards)
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="alignlab", description="Find matching structure in data.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for name, command in _COMMANDS.items():
        parsers[name] = subparsers.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(parsers[name])
    if not words or words[0] not in _COMMANDS:
        parser.parse_args(words)
    # Options may stand between overrides, which argparse allows only in a parser without subcommands.
    chosen = parsers[words[0]]
    arguments = chosen.parse_args(words[1:]) if chosen._subparsers else chosen.parse_intermixed_args(words[1:])
    try:
        return _COMMANDS[words[0]].execute(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ValueError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        print(f"alignlab: {one_line(error)}", file=sys.stderr)
        return 1
