"""Single cells measured in two ways at once, as prepared for SCOT (Demetci, Santorella, Sandstede, Noble and Singh).

SNARE-seq is by Chen, Lake and Zhang (2019), and scGEM by Cheow et al. (2016).
"""

from functools import cached_property
from pathlib import Path
from typing import Any

from alignlab.core.errors import InputError, unknown_name
from alignlab.datamodules.downloads import DataPlaces
from alignlab.datamodules.paired_sets import PairedSets, SetPair
from alignlab.io.samples import read_samples

# The two views, and the type of each cell.
_FILES = {
    "snare": ("SNAREseq_atac_feat.npy", "SNAREseq_rna_feat.npy", "SNAREseq_rna_types.txt"),
    "scgem": ("scGEM_expression.csv", "scGEM_methylation.csv", "scGEM_typeExpression.txt"),
}


class Cells(PairedSets):
    def __init__(self, places: dict[str, Any], **protocol: Any) -> None:
        super().__init__(**protocol)
        self.places = DataPlaces(**places)
        for assay in self.pairs:
            if str(assay) not in _FILES:
                raise unknown_name("assay", str(assay), _FILES)

    @cached_property
    def _files(self) -> dict[str, Path]:
        names = [name for assay in self.pairs for name in _FILES[assay]]

        def find(place: Path) -> dict[str, Path] | None:
            found = {file.name: file for file in sorted(place.rglob("*"), reverse=True) if file.name in names}
            return found if len(found) == len(set(names)) else None

        return self.places.locate("singlecell", find, (), f"{', '.join(names)}, from github.com/rsinghlab/SCOT,")

    def describe(self) -> dict[str, Any]:
        return {"dataset": "singlecell", "path": str(min(self._files.values()).parent.absolute())}

    def read_pair(self, pair: Any) -> SetPair:
        x, y, types = (read_samples(self._files[name]).values for name in _FILES[pair])
        if not len(x) == len(y) == len(types):
            raise InputError(f"{', '.join(_FILES[pair])} must have one row for each cell, but differ in length")
        return SetPair(pair, x, y, types[:, 0])
