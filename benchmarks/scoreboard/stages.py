"""What each stage earns: the scoreboard's pairs again, with one stage left out at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from alignlab.solvers.registration.auto.settings import Settings as PairSettings
from alignlab.solvers.registration.multiway.settings import MergeSettings
from benchmarks.harness import Row, Settings, markdown_table
from benchmarks.scoreboard.figures import COUNTS, changes, error_ratio
from benchmarks.scoreboard.sets import SET_ASIDE, SETS
from benchmarks.scoreboard.trials import scored

# Each stage is ablated on the sets that are there for it: the generated parts, the merges, or all the others.
ON_PARTS = {
    "thin_walls": "Treating a cloud of thin walls as a surface",
    "exact": "All of registration by exact distances",
    "other_faces": "Proposals on the other faces of thin walls",
    "quarter_rotations": "The best pose on a surface, rotated by right angles",
    "sweeps": "The same, swept along the motions that its faces leave open",
    "changes": "Fitting to the unchanged side of a scan on a surface",
    "side_refits": "Fitting the best sides again",
    "side_search": "A new search with that side alone",
    "centring": "Centring a pose between the stops of its outline",
    "clutter": "Cropping a scan to what lies near the surface",
}
ON_MERGES = {
    "descriptor": "Choosing pairs by a descriptor of each scan",
    "file_order": "Trying neighbouring files",
    "violations": "Checking two components against each other's free space",
    "side_evidence": "Telling a scan's side by the free space of strong edges",
    "repair": "Assembling a contradicted model anew",
    "place_again": "Taking out a scan that has a second strong place",
    "loops": "Closing loops that have drifted",
    "joint_icp": "ICP on all scans at once",
    "stations": "Knowing a laser station by its density, and verifying by its panorama",
    "plan": "Proposals from the plans of two levelled stations",
    "facets": "Facets of the raw points, for the last fit and for stations",
}
ON_OTHERS = {
    "visibility": "Free space, and the side from which a surface was seen",
    "axes": "Proposals from the principal axes of two whole shapes",
    "angle_scan": "The scan of the angle about an axis of symmetry",
    "symmetries": "Proposals for symmetries of order 3 to 10",
    "voting": "The first pass of voting",
    "later_passes": "The second and third",
    "long_slides": "The best pose moved along its weakest motions",
    "short_slides": "The same by a little, where no pose is confident",
    "height_maps": "Proposals from the relief above the largest plane",
    "colour": "Colour and intensity",
    "locate": "The search for a small cloud all over a large one",
    "shared_points": "The test for clouds that hold the same points",
    "likeliest": "The choice by likelihood between two samples of one shape",
    "close_look": "The regressions that give the confidence",
    "scale_check": "The check for a slight error of scale",
    "units_check": "The search in other units, after a failure",
    "mirror_check": "The search for a mirror image",
    "gicp": "Generalised ICP on the fine voxels",
    "drift_check": "Undoing a refinement that the verifier dislikes",
    "square_planes": "Turning warped scans so that their planes are parallel or perpendicular",
    "softassign": "Matching shared points one to one",
    "raw_fit": "The last fit of dense clouds, on their raw points",
    "stable_part": "Refitting two clouds to what has not changed",
    "tilt_check": "Dropping a slight tilt that the points do not favour",
}
STAGES = ON_OTHERS | ON_PARTS | ON_MERGES


@dataclass(frozen=True)
class _Watched(MergeSettings):
    """The defaults, which note the stages that had work to do. Leaving out any other changes nothing."""

    asked: set[str] = field(default_factory=set)

    def runs(self, stage: str) -> bool:
        self.asked.add(stage)
        return True


def ablated(name: str, chosen: list[str], settings: Settings) -> Iterator[Row]:
    """For one set, a row for each of the chosen stages that bears on any of its pairs."""
    own = ON_PARTS if name.startswith("parts") else ON_MERGES if name.startswith("merge") else ON_OTHERS
    runs: dict[str, list[tuple[pd.DataFrame, pd.DataFrame]]] = {stage: [] for stage in own if stage in chosen}
    for trial in settings.few(SETS[name]()) if runs and name not in SET_ASIDE else ():
        whole = scored(trial, watched := _Watched())
        for stage in runs.keys() & watched.asked:
            kind = MergeSettings if own is ON_MERGES else PairSettings
            runs[stage].append((scored(trial, kind(without=(stage,))), whole))
    for stage, pairs in runs.items():
        if pairs:
            without, whole = (pd.concat(each, ignore_index=True) for each in zip(*pairs, strict=True))
            counts = dict(zip(COUNTS, changes(without, whole).sum(axis=0), strict=True))
            seconds = {
                "seconds_without": round(without["seconds"].sum(), 1),
                "seconds": round(whole["seconds"].sum(), 1),
            }
            error = round(error_ratio(without, whole), 2)
            yield {"stage": stage, "set": name, "pairs": len(whole), **counts, "error_ratio": error, **seconds}


def stages_table(rows: pd.DataFrame) -> str:
    lines = []
    for stage in (stage for stage in STAGES if stage in set(rows["stage"])):
        own = rows[rows["stage"] == stage]
        worst = own.loc[own["error_ratio"].idxmax()]
        error = f"{worst['error_ratio']:.1f} ({worst['set']})" if worst["error_ratio"] >= 1.1 else ""
        counts = (f"{count:+d}" if count else "" for count in own[list(COUNTS)].sum())
        time = own["seconds_without"].sum() / max(own["seconds"].sum(), 0.1)
        lines.append([f"`{stage}`", STAGES[stage], own["pairs"].sum(), *counts, error, f"{time:.2f}"])
    return markdown_table(["Without", "Which is", "Pairs", *COUNTS, "Error, times", "Time, times"], lines)
