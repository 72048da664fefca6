"""Unfolding a model. Where a structure repeats, two scans that show different places may fit perfectly.

Nothing speaks against such a merge when it is made. It shows later, when other strong pairs no longer fit.
"""

from collections.abc import Sequence

from alignlab.solvers.registration.multiway.assembly import Assembly
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.proposals import Proposal


def contradicted(assembly: Assembly, proposals: Sequence[Proposal]) -> list[Proposal]:
    """The strong proposals that the model does not follow. They are the sign of a repeated structure."""
    strong = (each for each in proposals if each.logit >= assembly.settings.strong_logit)
    return [each for each in strong if not assembly.component_of[each.source].agrees_with(each)]


def repaired(assembly: Assembly, proposals: Sequence[Proposal]) -> Assembly:
    """Assemble anew, outwards from each of a few strong pairs that fitted badly, and keep what is clearly better."""
    settings = assembly.settings
    tried: set[Proposal] = set()
    while len(tried) < settings.reassemblies and contradicted(assembly, proposals):
        seed = next((each for each in _seeds(assembly) if each not in tried), None)
        if seed is None or not settings.runs("repair"):
            break
        tried.add(seed)
        other = Assembly(assembly.fitter)
        for component in assembly.components:
            if seed.source not in component.poses and seed.target not in component.poses:
                other.adopt(component)
        other.grow([seed], settings.last_merge_score)
        other.grow(proposals, settings.strong_logit - 0.5, around=seed.source)
        other.grow(proposals, settings.last_merge_score)
        if _is_better(other, assembly):
            assembly = other
    _place_again(assembly, proposals)
    return assembly


def _seeds(assembly: Assembly) -> list[Proposal]:
    """The best proposals of the merges that were made in spite of a violation, and then of those still to be made."""
    component_of, violations = assembly.component_of, assembly.violations
    suspects = [
        each
        for each in sorted(violations, key=violations.__getitem__)
        if each.logit >= assembly.settings.strong_logit and violations[each] >= 2.5 * assembly.settings.violation_scale
    ]
    made = [each for each in reversed(suspects) if component_of[each.source].agrees_with(each)]
    return made + [each for each in suspects if component_of[each.source] is not component_of[each.target]]


def _is_better(new: Assembly, old: Assembly) -> bool:
    """Each component more must lower the crossings of free space by a factor, and each one fewer may raise them so."""
    after, before = (
        10 + sum(component.visibility(component.poses, component.poses).crossings for component in each.components)
        for each in (new, old)
    )
    more_components = len(new.components) - len(old.components)
    return after < before * new.settings.repair_gain ** (more_components + (more_components >= 0))


def _place_again(assembly: Assembly, proposals: Sequence[Proposal]) -> None:
    """Take out each scan that has a second strong place. It goes back only where it fits clearly best."""
    doubts = contradicted(assembly, proposals)
    for number in sorted({number for each in doubts for number in (each.source, each.target)}):
        component = assembly.component_of[number]
        rest = component.without(number)
        if len(rest.poses) > 1 and rest.is_connected() and assembly.settings.runs("place_again"):
            assembly.adopt(rest)
            assembly.adopt(Component.alone(assembly.fitter, number))
            assembly.grow(proposals, assembly.settings.last_merge_score, around=number)
