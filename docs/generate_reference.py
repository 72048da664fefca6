"""Write reference.md from the commands' parsers and the functions' docstrings: `python -m docs.generate_reference`."""

import inspect
import pkgutil
from argparse import SUPPRESS, Action, ArgumentParser, _HelpAction, _SubParsersAction
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import alignlab
from alignlab import commands

PAGE = Path(__file__).with_name("reference.md")

_OPENING = """# Reference

`python -m docs.generate_reference` writes this page from the code, so do not edit it by hand.

## Commands"""

_FUNCTIONS = """## Python

These names belong to `alignlab`. A keyword means what the option of the same name does, and `help()` explains each one.
Bad input raises `ValueError` or `OSError`, with a message that names the cause."""


def reference() -> str:
    functions = "\n".join(map(_function, alignlab.__all__))
    return "\n\n".join([_OPENING, *_command_sections(), _FUNCTIONS, functions]) + "\n"


def _command_sections() -> Iterator[str]:
    """An option that several commands share word for word is explained under the first of them."""
    first_command: dict[str, str] = {}
    for name, summary, parser in _parsers():
        actions = [each for each in parser._actions if each.help != SUPPRESS and not isinstance(each, _HelpAction)]
        lines: list[str] = []
        shared: dict[str, list[str]] = {}
        for action in actions:
            line = f"- `{_spelling(action)}`" + (f": {action.help.replace('%%', '%')}" if action.help else "")
            if (first := first_command.setdefault(line, name)) != name and action.option_strings:
                shared.setdefault(first, []).append(f"`{action.option_strings[-1]}`")
            elif action.help or action.option_strings:
                lines.append(line)
        lines += [f"- {', '.join(flags)}: as for `{first}`" for first, flags in shared.items()]
        usage = " ".join(["alignlab", name, *(_spelling(each) for each in actions if not each.option_strings)])
        yield "\n\n".join([f"### {name}", f"`{usage}`: {summary}.", "\n".join(lines)])


def _parsers() -> Iterator[tuple[str, str, ArgumentParser]]:
    """The name, summary and parser of each command. One with subcommands, such as `scenes`, gives those instead."""
    for found in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{found.name}")
        if not hasattr(module, "HELP"):
            continue
        module.add_arguments(parser := ArgumentParser())
        subcommands = next((each for each in parser._actions if isinstance(each, _SubParsersAction)), None)
        if subcommands is None:
            yield found.name, module.HELP, parser
        else:
            for choice in subcommands._choices_actions:
                yield f"{found.name} {choice.dest}", str(choice.help), subcommands.choices[choice.dest]


def _spelling(action: Action) -> str:
    flags = "/".join(action.option_strings)
    if action.nargs == 0:
        return flags
    value = "|".join(map(str, action.choices)) if action.choices else action.dest.upper()
    repeats = "..." if action.nargs in ("*", "+") else ""
    return f"{flags} {action.metavar or value}{repeats}".strip()


def _function(name: str) -> str:
    function = getattr(alignlab, name)
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    summary = " ".join(str(inspect.getdoc(function)).split("\n\n")[0].split())
    # The readers fill most fields of a dataclass, so its constructor is not for users.
    signature = "" if is_dataclass(function) else inspect.Signature(parameters)
    return f"- `{name}{signature}`: {summary}"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
