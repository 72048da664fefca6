"""What a measuring function is told about the run that it is part of."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TypeVar

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Settings:
    """`scratch` is a folder that lasts for this command, and `options` holds the benchmark's own options."""

    smoke: bool
    scratch: Path
    options: Namespace

    def pick(self, full: Choice, smoke: Choice) -> Choice:
        return smoke if self.smoke else full

    def few(self, cases: Iterable[Choice], count: int = 1) -> list[Choice]:
        """All the cases, or the first `count` in a smoke run."""
        return list(islice(cases, self.pick(None, smoke=count)))

    def has_peer(self, module: str) -> bool:
        """A smoke run leaves out a peer that is not installed. A table for the docs must not lose its rows."""
        if find_spec(module) is None and not self.smoke:
            raise SystemExit(f"{module} is not installed: pip install -r benchmarks/requirements.txt")
        return find_spec(module) is not None
