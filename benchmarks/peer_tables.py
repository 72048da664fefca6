"""The tables of docs/results/registration.md, from the stored results of `register_peers`."""

from pathlib import Path
from typing import Any

from alignlab.reports.tables import fill_section, markdown_table

PAGE = Path(__file__).parent.parent / "docs/results/registration.md"
AUTO, RANSAC, KISS = "`auto`", "Open3D RANSAC + ICP", "KISS-Matcher + GICP"

Counts = dict[str, Any]


def write_tables(results: dict[str, Any]) -> None:
    for name, table in {
        "peers": _peers(results["compare"]["sets"]),
        "accuracy": _accuracy(results["compare"]["accuracy"]),
        "verdicts": _verdicts({"scans": results["compare"]["sets"]["scans"][AUTO], **results["verdicts"]}),
        "baselines": _baselines(results["baselines"]),
        "settings": _settings(results["tune"]),
    }.items():
        fill_section(PAGE, name, table)


def _recall(counts: Counts, key: str = "right") -> str:
    return f"{counts[key]} of {counts['pairs']}" if counts["pairs"] < 100 else f"{counts[key] / counts['pairs']:.3f}"


def _false_claims(counts: Counts) -> str:
    return f"{counts['vouched_wrong']} of {counts['vouched_wrong'] + counts['vouched_right']}"


def _peers(sets: dict[str, dict[str, Counts]]) -> str:
    columns = sets.values()
    rows = [
        [f"{method}: right / ms", *(f"{_recall(c[method])} / {c[method]['milliseconds']:.0f}" for c in columns)]
        for method in sets["scans"]
    ]
    ratios = (column[AUTO]["milliseconds"] / column[RANSAC]["milliseconds"] for column in columns)
    rows.append([f"Time of {AUTO} over Open3D's", *(f"{ratio:.2f}" for ratio in ratios)])
    for method, label in ((AUTO, f"{AUTO}: `sure` but wrong"), (KISS, "KISS-Matcher: valid but wrong")):
        rows.append([label, *(_false_claims(column[method]) for column in columns)])
    return markdown_table(["", *sets], rows)


def _accuracy(peers: dict[str, Counts]) -> str:
    rows = [
        [
            peer,
            errors["pairs"],
            " / ".join(f"{errors[method]['degrees']:.3f}" for method in (AUTO, peer)),
            " / ".join(f"{100 * errors[method]['shift']:.2f}" for method in (AUTO, peer)),
        ]
        for peer, errors in peers.items()
    ]
    return markdown_table(["Peer", "Pairs", f"Degrees, {AUTO} / peer", f"Shift in % of radius, {AUTO} / peer"], rows)


def _verdicts(sets: dict[str, Counts]) -> str:
    header = ["Set", "Pairs", "Right", "Counting alternatives", "Right answers that are `sure`", "`sure` but wrong"]
    rows = [
        [name, c["pairs"], _recall(c), _recall(c, "listed"), f"{c['vouched_right'] / c['right']:.0%}", _false_claims(c)]
        for name, c in sets.items()
    ]
    return markdown_table(header, rows)


def _baselines(cases: list[Counts]) -> str:
    rows = [[case["method"], case["set"], _recall(case["ours"]), _recall(case["open3d"])] for case in cases]
    return markdown_table(["Method", "Set", "Recall, ours", "Recall, Open3D tuned"], rows)


def _settings(sets: dict[str, dict[str, list[Counts]]]) -> str:
    def described(tried: Counts) -> str:
        return f"{' x '.join(map(str, tried['setting']))}: {tried['right']} in {tried['milliseconds']:.0f} ms"

    rows = [
        [name, peer, tried[0]["pairs"], described(tried[0]), "; ".join(map(described, tried[1:]))]
        for name, peers in sets.items()
        for peer, tried in peers.items()
    ]
    return markdown_table(["Set", "Peer", "Pairs", "Chosen setting: pairs right, and time", "Others tried"], rows)
