"""The text forms of PLY, PCD, OBJ, OFF, STL and PTX: lines of words, and the numbers that they spell."""

import logging
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alignlab.core.errors import InputError
from alignlab.io.clouds.limits import MAX_FIELDS, cut_short
from alignlab.io.clouds.ragged import Ragged
from alignlab.io.text import line_blocks

# A line's number, from 1, and its words.
Line = tuple[int, list[str]]

# As Microsoft's C library prints NaN, which MeshLab's normals hold where a vertex has no face.
_WINDOWS_NAN = re.compile(r"1\.#(?:IND|QNAN|SNAN)0*|nan\((?:ind|snan)\)")


class WordedLines:
    """Iterates over the number and words of each line that holds more than a `#` comment."""

    def __init__(self, text: str) -> None:
        # Looking for one character is many times quicker than looking for a word.
        if ("#" in text and "1.#" in text) or ("(" in text and "nan(" in text):
            text = _WINDOWS_NAN.sub("nan", text)
        self._blocks = line_blocks(text)
        self._first, self._block, self._place = 1, [""], 1

    def __iter__(self) -> Iterator[Line]:
        """Goes on from wherever the last reading stopped."""
        while self._has_more():
            self._place = place = self._place + 1
            if words := _words(self._block[place - 1]):
                yield self._first + place - 1, words

    def __next__(self) -> Line:
        return next(iter(self))

    def peek(self, count: int) -> list[list[str]]:
        """The words of up to `count` of the lines that come next."""
        self._has_more()
        return list(islice(filter(None, map(_words, self._block[self._place :])), count))

    def numbers(self, count: int, lists: bool = False) -> Ragged:
        """`number_rows` of the next `count` lines, or of all that are left."""
        parts = [number_rows([])]
        while count and self._has_more():
            lines = self._block[self._place : self._place + count]
            parts.append(_block_of_numbers(lines, self._first + self._place, lists))
            self._place, count = self._place + len(lines), count - len(parts[-1])
        return Ragged(np.concatenate([part.sizes for part in parts]), np.concatenate([part.values for part in parts]))

    def _has_more(self) -> bool:
        if self._place == len(self._block) and (block := next(self._blocks, None)):
            (self._first, self._block), self._place = block, 0
        return self._place < len(self._block)


def _words(line: str) -> list[str]:
    return line.partition("#")[0].split()


def _block_of_numbers(lines: list[str], first: int, lists: bool) -> Ragged:
    """NumPy is several times as quick, but takes only rows of one length, and its errors name no line of the file."""
    if 0 < len(_words(lines[0])) <= MAX_FIELDS:
        with suppress(ValueError):
            table = np.loadtxt(lines, ndmin=2)
            return Ragged(np.full(len(table), table.shape[1]), table.ravel())
    return number_rows(((number, words) for number, words in enumerate(map(_words, lines), first) if words), lists)


def number_rows(lines: Iterable[Line], lists: bool = False) -> Ragged:
    """Only rows that hold `lists`, such as a polygon's corners, may be of any length."""
    sizes, values = array("q"), array("d")
    for number, words in lines:
        if len(words) > MAX_FIELDS and not lists:
            raise InputError(f"line {number} has {len(words):,} values, and the limit is {MAX_FIELDS:,}")
        read_before = len(values)
        try:
            values.extend(map(float, words))
        except ValueError:
            raise InputError(f"line {number}: {words[len(values) - read_before][:40]!r} is not a number") from None
        sizes.append(len(words))
    return Ragged(np.asarray(sizes), np.asarray(values))


def take_rows(lines: WordedLines, count: int, things: str, types: Iterable[Any] = (), lists: bool = False) -> Ragged:
    """The next `count` lines as numbers: doubles, or Python's own if any of `types` is a 64-bit integer."""
    is_exact = any(dtype.kind in "iu" and dtype.itemsize == 8 for dtype in types)
    taken = list(islice(lines, count)) if is_exact else []
    rows = number_rows(taken, lists) if is_exact else lines.numbers(count, lists)
    if len(rows) < count:
        raise cut_short(len(rows), count, things)
    if not is_exact:
        return rows
    words = (word for _, words in taken for word in words)
    numbers = (int(word) if word.lstrip("+-").isdecimal() and len(word) < 30 else float(word) for word in words)
    return Ragged(rows.sizes, np.fromiter(numbers, object))


def expect_end(lines: Iterator[Line]) -> None:
    if (surplus := next(lines, None)) is not None:
        raise InputError(f"line {surplus[0]}: the file holds more rows than its header says")


def warn_if_unfinished(path: Path, text: str) -> None:
    """For formats that state no count, where a last line with no line break is the only sign of a cut."""
    if not text.rstrip(" \t").endswith("\n"):
        logging.getLogger(__name__).warning("%s ends without a line break; check that it is not cut short", path)


def as_type(values: NDArray[Any], dtype: DTypeLike, name: str) -> NDArray[Any]:
    """Numbers from text as the type declared for them. Floats keep all the digits that were written."""
    if np.dtype(dtype).kind == "f":
        return values.astype(np.float64, copy=False)
    limits = np.iinfo(np.dtype(dtype).name)
    with np.errstate(invalid="ignore"):
        # Out of range, Python's own integers would raise an error, and NumPy's would wrap around.
        whole = np.where((values >= limits.min) & (values <= limits.max), values, 0).astype(dtype)
    if (wrong := values[whole != values]).size:
        raise InputError(f"{name} holds {wrong[0]:g}, which is not a whole number in its range")
    return whole
