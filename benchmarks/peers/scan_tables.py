"""The tables of `registration_scans rooms`, from counts of pairs by benchmark, scene, verdict and confidence."""

import pandas as pd

from alignlab.datamodules.three_d_match import REPORTING_SCENES
from benchmarks.harness import markdown_table


def room_tables(rows: pd.DataFrame) -> str:
    return "\n\n".join(table(rows) for table in (_recall_table, _verdict_table, _calibration_table))


def _recall_table(rows: pd.DataFrame) -> str:
    lines = []
    for benchmark, own in rows.groupby("benchmark", sort=False):
        sums = own.groupby("scene", sort=False)[["right", "pairs"]].sum()
        recalls = sums["right"] / sums["pairs"]
        summary = [recalls.mean(), recalls[recalls.index.isin(REPORTING_SCENES)].mean(), _share(own)]
        lines.append([benchmark, own["pairs"].sum(), *(f"{100 * value:.1f}" for value in [*summary, *recalls])])
    scenes = [scene + " (tuning)" * (scene not in REPORTING_SCENES) for scene in rows["scene"].unique()]
    return markdown_table(
        ["Recall, %", "Pairs", "Mean of all scenes", "Mean of reporting scenes", "Pooled", *scenes], lines
    )


def _verdict_table(rows: pd.DataFrame) -> str:
    lines = []
    for scenes, chosen in (("all", rows), ("reporting", rows[rows["scene"].isin(REPORTING_SCENES)])):
        for benchmark, own in chosen.groupby("benchmark", sort=False):
            sure, failed = (own[own["verdict"] == verdict] for verdict in ("sure", "failed"))
            shares = (f"{part['right'].sum() / max(own['right'].sum(), 1):.1%}" for part in (sure, failed))
            wrong = f"{sure['pairs'].sum() - sure['right'].sum()} of {sure['pairs'].sum()}, {1 - _share(sure):.1%}"
            lines.append([benchmark, scenes, *shares, wrong])
    header = ["Verdicts", "Scenes", "Right poses that are `sure`", "Right poses called `failed`", "`sure` but wrong"]
    return markdown_table(header, lines)


def _calibration_table(rows: pd.DataFrame) -> str:
    lines = []
    for fifth, own in rows[rows["scene"].isin(REPORTING_SCENES)].groupby("fifth"):
        confidence = own["confidence_sum"].sum() / own["pairs"].sum()
        lines.append(
            [f"{20 * fifth} to {20 * fifth + 20}%", own["pairs"].sum(), f"{confidence:.1%}", f"{_share(own):.1%}"]
        )
    return markdown_table(["Confidence, on the reporting scenes", "Pairs", "Mean confidence", "Right"], lines)


def _share(rows: pd.DataFrame) -> float:
    return float(rows["right"].sum() / max(rows["pairs"].sum(), 1))
