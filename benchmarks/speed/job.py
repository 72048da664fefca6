"""What a row of the table measures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Case:
    """One input, whose files have been written.

    Attributes:
        text: What it is, in a few words.
        arguments: Of the function, ours and the peer's.
        accuracy: Takes either function's answer.
        command: The words after `alignlab`, if there is a command for the job.
        own_arguments: Of our function, where they are not the peer's.
    """

    text: str
    arguments: tuple[Any, ...]
    accuracy: Callable[[Any], str]
    command: Sequence[object] = ()
    own_arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Job:
    """Its `function` is one in `calls.py`, and one in the module `peers/<peer_module>.py` if it has a peer.

    Attributes:
        case: Takes an empty folder and one of the `sizes`. A generated input's are tiny, usual, and ten times that.
        compiles: The job whose compiled loops it uses. If that is its own name, its first use is timed too.
        calls: The name of its function, if that is not the job's.
    """

    name: str
    title: str
    case: Callable[[Path, int], Case]
    sizes: tuple[int, ...]
    peer: str = ""
    peer_module: str = ""
    compiles: str = ""
    calls: str = ""

    @property
    def function(self) -> str:
        return self.calls or self.name
