"""The draws on which the paper's claims are judged, and the verdicts that they give."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from benchmarks.harness import Interval, Row, Settings, markdown_table, mean_interval, paired_interval
from benchmarks.papers.alignment.tables import (
    DUCK_TO_PIG,
    EVERY_METHOD,
    PAPERS_METHODS,
    budgets_draws,
    fewer_draws,
    scores,
)
from benchmarks.papers.verdicts import claim_row, verdict_on_all

_BASELINES = [method for method in PAPERS_METHODS if method != "GLMA"]
_SHUFFLED, _FOUR_NEIGHBOURS = "GLMA, local term shuffled", "GLMA, k = 4"
# The paper does not say how it placed its anchors.
_SPACINGS = ("even", "random")
_DIMENSIONS = range(10, 46, 5)
_ANCHORS = (5, 8, 11)
# The paper gives no margin for "flat", so this one, in points of accuracy, is ours.
_FLAT_MARGIN = 5
_SCORES = ["accuracy", "accuracy_with_anchors", "angle_error"]


def draws(settings: Settings) -> Iterator[Row]:
    """A row for each pair and draw. Methods that are compared get the same anchors and the same shuffle."""
    for study, method, dataset, overrides in settings.few(_runs(settings)):
        for row in scores(settings, dataset, EVERY_METHOD[method], overrides).to_dict("records"):
            labels = {"study": study, "method": method, "pair": row["name"], "draw": row["draw"]}
            yield labels | {name: round(row[name], 4) for name in _SCORES} | {"budget": settings.options.budget}


def _runs(settings: Settings) -> Iterator[tuple[str, str, str, str]]:
    # One pair is cheap, and the leads on it are small, so it gets five times the budget's draws.
    one_pair = f"{DUCK_TO_PIG} data.anchors=7 data.draws={5 * budgets_draws(settings)}"
    for spacing in _SPACINGS:
        for method in (*PAPERS_METHODS, _SHUFFLED, _FOUR_NEIGHBOURS):
            yield spacing, method, "coil20", f"{one_pair} data.spacing={spacing}"
    for size in _DIMENSIONS:
        overrides = f"{one_pair} data.spacing=even data.tolerance=15 model.dimensions={size}"
        yield f"{size} dimensions", "GLMA", "coil20", overrides
    for count in _ANCHORS:
        yield f"{count} anchors", "GLMA", "coil20", f"data.anchors={count} data.spacing=even"
    for method in ("GLMA", "PGGMA"):
        yield "faces", method, "pointing04", f"data.anchors=3 model.neighbours=6 {fewer_draws(settings, 10)}"


def means_table(rows: pd.DataFrame) -> str:
    means = rows.groupby(["study", "method"], sort=False)[_SCORES].mean().round(3).reset_index()
    return markdown_table(list(means), means.to_numpy().tolist())


def verdicts(rows: pd.DataFrame) -> Iterator[Row]:
    budget = f"`{rows['budget'].iloc[0]}`"
    for spacing in _SPACINGS:
        yield from _on_one_pair(rows, spacing, budget)
    yield _on_dimensions(rows, budget)
    yield from _on_anchors(rows, budget)
    yield _on_faces(rows, budget)
    yield claim_row(
        "On two curves, GLMA corrects PGGMA's mismatch",
        "Not testable",
        "The first curve's formula is lost. [With a spiral in its place](#two-curves) "
        "there is 1 fixed problem, so no interval",
        "Any",
    )


def _on_one_pair(rows: pd.DataFrame, spacing: str, budget: str) -> Iterator[Row]:
    def within(method: str) -> Interval:
        return mean_interval(100 * _scores(rows, spacing, method, "accuracy_with_anchors"))

    def lead_over(method: str) -> Interval:
        return paired_interval(100 * _scores(rows, spacing, "GLMA"), 100 * _scores(rows, spacing, method))

    over = f"over {len(_scores(rows, spacing))} draws of the anchors"
    yield claim_row(
        f"Over 90% within 20° for obj1 to obj13 of COIL-20, with 7 {spacing} anchors",
        within("GLMA").verdict_on_exceeding(90),
        f"{_percent(within('GLMA'))} at the paper's k = 10, with the anchors counted as matches, {over}. "
        f"At k = 4, {_percent(within(_FOUR_NEIGHBOURS))}",
        budget,
    )
    leads = {method: lead_over(method) for method in _BASELINES}
    listed = ", ".join(f"{method} {lead:.1f}" for method, lead in leads.items())
    yield claim_row(
        f"GLMA is ahead of every baseline there, with {spacing} anchors",
        verdict_on_all(leads.values()),
        f"Its lead in points, {over}: {listed}",
        budget,
    )
    yield claim_row(
        f"Matching local shapes adds accuracy there, with {spacing} anchors",
        lead_over(_SHUFFLED).verdict_on_exceeding(),
        f"{lead_over(_SHUFFLED):.1f} points on giving each sample another's local term, {over}",
        budget,
    )


def _on_dimensions(rows: pd.DataFrame, budget: str) -> Row:
    first, *others = _DIMENSIONS
    accuracy = {size: 100 * _scores(rows, f"{size} dimensions") for size in _DIMENSIONS}
    gains = {size: paired_interval(accuracy[size], accuracy[first]) for size in others}
    losses = [paired_interval(accuracy[first], accuracy[size]) for size in others]
    largest = max(gains, key=lambda size: abs(gains[size].mean))
    return claim_row(
        f"Accuracy is flat for {first} to {others[-1]} dimensions, which we read as within {_FLAT_MARGIN} points",
        verdict_on_all([*gains.values(), *losses], -_FLAT_MARGIN),
        f"The largest change from {first} is {gains[largest]:.1f} points within 15°, at {largest}, "
        f"over {len(accuracy[first])} draws of even anchors",
        budget,
    )


def _on_anchors(rows: pd.DataFrame, budget: str) -> Iterator[Row]:
    """The six pairs are the paper's own, not a sample of pairs, so the intervals are over the draws alone."""
    errors = {count: _scores(rows, f"{count} anchors", score="angle_error").unstack("pair") for count in _ANCHORS}
    falls = {f"from {fewer} to {more}": errors[fewer] - errors[more] for fewer, more in pairwise(_ANCHORS)}
    over = f"over {len(errors[_ANCHORS[0]])} draws of even anchors"
    on_average = {step: mean_interval(fall.mean(axis="columns")) for step, fall in falls.items()}
    listed = " and ".join(f"{fall:.1f}° {step}" for step, fall in on_average.items())
    yield claim_row(
        "The mean error of its six pairs falls over 5, 8 and 11 anchors",
        verdict_on_all(on_average.values()),
        f"The fall is {listed}, {over}",
        budget,
    )
    each = {f"{pair}, {step}": mean_interval(fall[pair]) for step, fall in falls.items() for pair in fall}
    held = sum(fall.verdict_on_exceeding() == "Held" for fall in each.values())
    least = min(each, key=lambda step: each[step].mean)
    yield claim_row(
        "It falls for each pair",
        verdict_on_all(each.values()),
        f"{held} of the {len(each)} steps are shown to fall. The least fall is {each[least]:.1f}° for {least}, {over}",
        budget,
    )


def _on_faces(rows: pd.DataFrame, budget: str) -> Row:
    glma, pggma = (100 * _scores(rows, "faces", method).groupby("pair").mean() for method in ("GLMA", "PGGMA"))
    return claim_row(
        "Over 80% within 5° on FacePix with 3 anchors, where the baselines need 6 to 10 to reach 60%",
        "Not testable",
        f"We have no copy. On Pointing'04 with 3 anchors, {_percent(mean_interval(glma))} are within 15°, and the lead "
        f"on PGGMA is {paired_interval(glma, pggma):.1f} points, over {len(glma)} pairs of people",
        budget,
    )


def _scores(rows: pd.DataFrame, study: str, method: str = "GLMA", score: str = "accuracy") -> pd.Series:
    """Sorted by pair and draw, so that any two are in the same order."""
    chosen = rows[(rows["study"] == study) & (rows["method"] == method)]
    return chosen.set_index(["pair", "draw"])[score].sort_index()


def _percent(interval: Interval) -> str:
    return f"{interval.mean:.1f} ± {interval.half_width:.1f}%"
