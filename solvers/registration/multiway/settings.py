"""What multiway registration adds to the stages and the constants of `auto`."""

from dataclasses import dataclass
from typing import ClassVar

from alignlab.solvers.registration.auto.settings import IcpSchedule, Settings

MAX_SCANS = 3_000


@dataclass(frozen=True)
class MergeSettings(Settings):
    """The units are those of `Settings`.

    A value without "Data:" was set by hand, on the three tuning scenes of 3DMatch, NCLT's first 45 sweeps, ICL-NUIM,
    the bunny's scans and generated rooms.
    """

    STAGES: ClassVar[tuple[str, ...]] = (
        *Settings.STAGES,
        *("descriptor", "file_order", "violations", "side_evidence", "repair", "place_again", "loops", "joint_icp"),
    )

    # Choosing pairs. All the counts but the least are for each scan.
    first_partners: int = 2
    partners_among_repeats: int = 5  # once strong pairs contradict each other
    quick_searches: int = 12
    full_searches: int = 2
    min_searches: int = 45  # of each kind, which is all the pairs of ten scans
    # A scan that resembles many others would take all the searches, so each costs its other pairs this much.
    repeat_penalty: float = 0.1  # standard deviations of the similarity
    order_probes: int = 6
    order_prior: float = 0.5  # logit

    # Searching a pair
    # Data: on the tuning rooms, the quick search finds 22 of 35 poses with this, and 23 with equal voxels.
    max_voxel_ratio: float = 2.0  # of the larger cloud's voxel over the smaller's
    proposals_per_pair: int = 4
    min_logit: float = -3.5  # logit, for a pose to be kept
    confident_logit: float = 3.0  # logit
    strong_logit: float = 8.0  # logit, beyond which more tell only of a larger overlap
    agreement: float = 0.25  # radii, between two poses of a pair

    # Edges
    edge_icp: IcpSchedule = IcpSchedule((2.0, 1.3, 1.0, 0.7, 0.5), 400)  # spacings
    edges_per_scan: int = 4  # beyond this many, a scan gets edges only to scans that are over three edges away
    touch_distance: float = 1.3  # spacings
    side_weight: float = 0.3  # of a viewpoint's margin, for each unit of `side_evidence`

    # Merging components
    excess_logit_weight: float = 0.15  # of the log odds beyond `strong_logit`
    # Data: the verifier doubts rooms more than it need. This joins home_2 and mit_lab, which 0.5 leaves in five groups.
    merge_prior: float = 1.5  # logit
    # Data: these two are about what a logistic regression gives on 489 trials in tuning and generated rooms.
    violation_weight: float = 8.0  # logit, for each unit of violation
    edge_violation_weight: float = 50.0  # logit
    # Data: in generated rooms, true merges stay under twice this, and those of look-alike places exceed three times.
    violation_scale: float = 0.004  # of the points
    # Data: on the tuning rooms, viewpoints with a margin under 0.1 cause most of the violation of true merges.
    certain_margin: float = 0.2  # of a viewpoint over its reverse, below which its free space counts only in part
    hopeless_violation: float = 0.4  # of the points, before any ICP
    last_merge_score: float = -2.0  # logit; the score that a merge needs falls to this, by 1 for each round of searches
    competitor_margin: float = 1.2  # logit, by which a merge must lead every other pose between the same components
    optimism: float = 2.5  # logit, by which a merge's edges can exceed the searched pairs that proposed it

    # Repair, loops and the last fit
    reassemblies: int = 4
    repair_gain: float = 0.75  # of the crossings of free space, for another assembly to be better
    max_loop_cost: float = 2.0  # spacings squared, which closing a loop may add to the edges' misfits
    max_drift: float = 0.15  # radii, for each edge of a loop
    min_loop_edges: int = 4
    joint_icp: IcpSchedule = IcpSchedule((1.0, 1.0, 1.0, 0.7, 0.4, 0.2, 0.1, 0.05, 0.05), 2_000)  # spacings, at least
    raw_skipped: int = 2  # of the first iterations of `raw_icp`, after a fit that is already close
    raw_matches: int = 300_000  # of a component's points in one iteration, shared among its pairs
