"""The docs' pages, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def all_pages(root=ROOT):
    """The README, the docs, and the pages beside the benchmarks' results."""
    patterns = ("README.md", "docs/**/*.md", "benchmarks/results/**/*.md")
    return [page for pattern in patterns for page in sorted(root.glob(pattern))]


def fenced(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)


def command_lines(text):
    """What follows the program's name on every `alignlab` and `python run.py` line, with its comment."""
    lines = "".join(fenced(text, "sh")).replace("\\\n", " ").replace("python run.py", "alignlab run")
    return re.findall(r"(?:^|=\S+ )alignlab (.*)", lines, flags=re.MULTILINE)
