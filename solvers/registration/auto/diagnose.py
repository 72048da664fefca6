"""Two causes of a poor fit that the user can put right: a mirror image, and different units."""

import logging

import numpy as np

from alignlab.core.registration import Verdict
from alignlab.solvers.registration.auto import propose
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud, size_ratio
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.units import scale_candidates, size_hint
from alignlab.solvers.registration.auto.verdict import decide

log = logging.getLogger(__name__)


def diagnose_mismatch(hypotheses: HypothesisSet, rng: np.random.Generator) -> str:
    """The reason to fail, if a reflection or a change of scale explains the pair better than any pose; else empty."""
    verdict = decide(hypotheses, hypotheses.best()).verdict
    if _is_mirrored(hypotheses, verdict):
        return "the source is a mirror image of the target, and no rotation undoes that; is one axis flipped?"
    source, target = hypotheses.pair.source, hypotheses.pair.target
    # A cloud that is too small fits many flat places of the other, which looks like ambiguity.
    is_suspect = verdict == "ambiguous" and size_ratio(source, target) > SETTINGS.scan_size_ratio
    return _diagnose_units(source, target, rng) if verdict == "failed" or is_suspect else ""


def diagnose_size_gap(source: PreparedCloud, target: PreparedCloud, rng: np.random.Generator) -> str:
    """The reason to fail, for clouds whose sizes are too far apart to search."""
    too_small = "one cloud is too small to be found in the other without a first guess"
    return _diagnose_units(source, target, rng) or too_small + size_hint(source, target)


def _is_mirrored(hypotheses: HypothesisSet, verdict: Verdict) -> bool:
    """Whether a reflection fits clearly better than the best rotation, whose verdict is given."""
    pair, best = hypotheses.pair, hypotheses.best()
    if best.shares_points or (best.overlaps_fully and best.fit.conflict_ratio <= SETTINGS.mirror_free_conflict):
        return False
    reflections = HypothesisSet(pair, hypotheses.verifier)
    if propose.variances_agree(pair, SETTINGS.similar_variance):
        reflections.optimise_and_add(propose.axis_poses(pair, mirrored=True))
        reflection = reflections.best()
        # Opposite sides of a symmetric object are mirror images too, so a good rotation yields only to less conflict.
        is_doubtful = verdict != "sure" and not hypotheses.has_full_overlap
        conflicts_less = reflection.fit.conflict_ratio <= best.fit.conflict_ratio - SETTINGS.mirror_conflict_lead
        if reflection.overlaps_fully and (is_doubtful or conflicts_less):
            return decide(reflections, reflection).verdict != "failed"
    if verdict != "failed":
        return False
    log.info("checking for a mirror image")
    search_poses(reflections, quick=True, mirrored=True)
    return decide(reflections, reflections.best()).verdict == "sure"


def _diagnose_units(source: PreparedCloud, target: PreparedCloud, rng: np.random.Generator) -> str:
    """The reason to fail, if some factor for the source gives a `sure` fit; else empty."""
    conflicts = {}
    for factor in scale_candidates(source, target):
        log.info("checking for other units: the source times %.6g", factor)
        hypotheses = HypothesisSet(Pair(PreparedCloud(factor * source.fine, rng), target, rng))
        search_poses(hypotheses, quick=True)
        if decide(hypotheses, best := hypotheses.best()).verdict == "sure":
            conflicts[factor] = best.fit.conflict_ratio
    if not conflicts:
        return ""
    factor = min(conflicts, key=conflicts.__getitem__)
    return f"the clouds seem to be in different units: they fit with --scale {factor:.6g}"
