"""A table of text as LaTeX and as Markdown, in which no cell is read as markup."""

import re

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
# An underscore within a word is plain text in Markdown, and most names here have one.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def latex_table(table: pd.DataFrame, labels: int, caption: str) -> str:
    """For the `booktabs` package. The first `labels` columns are set to the left, and the figures to the right."""
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in _rows(table))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        rf"\begin{{tabular}}{{{'l' * labels}{'r' * (table.shape[1] - labels)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def markdown_table(table: pd.DataFrame, labels: int, caption: str) -> str:
    header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in _rows(table))
    rule = "|" + "---|" * labels + "---:|" * (table.shape[1] - labels)
    return "\n".join([header, rule, *rows, "", _markdown(caption)]) + "\n"


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(map(str, row)) for row in (table.columns, *table.itertuples(index=False))]


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX)).replace("--", "-{}-")


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))
