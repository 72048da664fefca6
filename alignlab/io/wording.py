"""The phrases in which a run says what it read."""

import re
from collections.abc import Sequence

_MOST_LISTED = 12
_LONGEST_NAME = 40
# Cell barcodes, and the accessions of GEO's, SRA's and TCGA's samples.
_SAMPLE_CODE = re.compile(r"[ACGT]{12}|^(GSM|[SED]RR)\d{5}|^TCGA[-.]")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def title(names: Sequence[str], place: int) -> str:
    """A column's heading in quotes, or else its number from 1."""
    name = names[place]
    return repr(name[:_LONGEST_NAME] + "..." * (len(name) > _LONGEST_NAME)) if name else f"column {place + 1}"


def some(items: Sequence[str]) -> str:
    if len(items) <= _MOST_LISTED:
        return ", ".join(items)
    return f"{', '.join(items[: _MOST_LISTED // 2])} and {len(items) - _MOST_LISTED // 2:,} more"


def transpose_hint(headings: Sequence[str]) -> list[str]:
    if 2 * sum(_SAMPLE_CODE.search(name) is not None for name in headings) <= len(headings):
        return []
    return ["the headings look like cell barcodes or samples' codes; if the samples are the columns, give --transpose"]
