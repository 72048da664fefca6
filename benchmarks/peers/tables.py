"""The tables of `registration_peers`, from its stored rows: counts of pairs for each set and method."""

from typing import Any

import pandas as pd

from benchmarks.harness import markdown_table

AUTO, RANSAC, KISS = "`auto`", "Open3D RANSAC + ICP", "KISS-Matcher + GICP"


def compare_table(rows: pd.DataFrame) -> str:
    methods = {method: list(own.itertuples()) for method, own in rows.groupby("method", sort=False)}
    lines = [
        [f"{method}: right / ms", *(f"{_share(row.right, row.pairs)} / {row.milliseconds:.0f}" for row in own)]
        for method, own in methods.items()
    ]
    if RANSAC in methods:
        both = zip(methods[AUTO], methods[RANSAC], strict=True)
        ratios = (ours.milliseconds / theirs.milliseconds for ours, theirs in both)
        lines.append([f"Time of {AUTO} over Open3D's", *(f"{ratio:.2f}" for ratio in ratios)])
    labels = {AUTO: f"{AUTO}: `sure` but wrong", KISS: "KISS-Matcher: valid but wrong"}
    lines += [[label, *map(_false_claims, methods[method])] for method, label in labels.items() if method in methods]
    return markdown_table(["", *rows["set"].unique()], lines)


def accuracy_table(rows: pd.DataFrame) -> str:
    lines = [
        [
            peer,
            both["pairs"].iloc[0],
            " / ".join(f"{degrees:.3f}" for degrees in both["degrees"]),
            " / ".join(f"{100 * shift:.2f}" for shift in both["shift"]),
        ]
        for peer, both in rows.groupby("peer", sort=False)
    ]
    return markdown_table(["Peer", "Pairs", f"Degrees, {AUTO} / peer", f"Shift in % of radius, {AUTO} / peer"], lines)


def verdicts_table(rows: pd.DataFrame) -> str:
    header = ["Set", "Pairs", "Right", "Counting alternatives", "Right answers that are `sure`", "`sure` but wrong"]
    lines = [
        [
            row.set,
            row.pairs,
            _share(row.right, row.pairs),
            _share(row.listed, row.pairs),
            f"{row.vouched_right / row.right:.0%}" if row.right else "",
            _false_claims(row),
        ]
        for row in rows.itertuples()
    ]
    return markdown_table(header, lines)


def baselines_table(rows: pd.DataFrame) -> str:
    lines = []
    for (baseline, name), both in rows.groupby(["baseline", "set"], sort=False):
        recalls = {row.method: _share(row.right, row.pairs) for row in both.itertuples()}
        lines.append([baseline, name, recalls["ours"], recalls.get(f"Open3D {baseline}", "")])
    return markdown_table(["Method", "Set", "Recall, ours", "Recall, Open3D tuned"], lines)


def tune_table(rows: pd.DataFrame) -> str:
    lines = []
    for (name, peer), tried in rows.groupby(["set", "method"], sort=False):
        chosen, *others = (f"{row.setting}: {row.right} in {row.milliseconds:.0f} ms" for row in tried.itertuples())
        lines.append([name, peer, tried["pairs"].iloc[0], chosen, "; ".join(others)])
    return markdown_table(["Set", "Peer", "Pairs", "Chosen setting: pairs right, and time", "Others tried"], lines)


def _share(count: int, pairs: int) -> str:
    return f"{count} of {pairs}" if pairs < 100 else f"{count / pairs:.3f}"


def _false_claims(row: Any) -> str:
    return f"{row.vouched_wrong:.0f} of {row.vouched_wrong + row.vouched_right:.0f}"
