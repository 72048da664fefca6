"""A table of text as LaTeX and as Markdown, in which no cell is read as markup."""

import re
from collections.abc import Sequence

import pandas as pd

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # At the start of a row, `\\` and `\midrule` would take these for their arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_MOST_COLUMNS = 8
# An underscore within a word is plain text in Markdown, and most names here have one.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def latex_table(table: pd.DataFrame, labels: int, caption: str) -> str:
    """For the `booktabs` and `graphicx` packages. It is shrunk to the page's width if need be.

    The first `labels` columns are set to the left, and the figures to the right. A table of many metrics is turned on
    its side, where that makes it narrower.
    """
    cells = _rows(table)
    if table.shape[1] > _MOST_COLUMNS and _width(turned := list(zip(*cells, strict=True))) < _width(cells):
        cells, headings, labels = list(map(list, turned)), labels, 1
    else:
        headings = 1
    rows = [" & ".join(map(_latex, row)) + r" \\" for row in cells]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(cells[0]) - labels)}}}",
        *(r"\toprule", *rows[:headings], r"\midrule", *rows[headings:], r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def markdown_table(table: pd.DataFrame, labels: int, caption: str) -> str:
    header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in _rows(table))
    rule = "|" + "---|" * labels + "---:|" * (table.shape[1] - labels)
    return "\n".join([header, rule, *rows, "", _markdown(caption)]) + "\n"


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(map(str, row)) for row in (table.columns, *table.itertuples(index=False))]


def _width(rows: Sequence[Sequence[str]]) -> int:
    """In characters, with two between columns."""
    return sum(2 + max(map(len, column)) for column in zip(*rows, strict=True))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX)).replace("--", "-{}-")


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))
