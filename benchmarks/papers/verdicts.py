"""The rows of a paper's table of claims."""

from collections.abc import Iterable

from benchmarks.harness import Interval, Row


def claim_row(claim: str, verdict: str, evidence: str, budget: str) -> Row:
    return {"Claim": claim, "Verdict": verdict, "Evidence": evidence, "Budget": budget}


def verdict_on_all(intervals: Iterable[Interval], claimed: float = 0.0) -> str:
    """On the claim that every true mean is over `claimed`. One that is not refutes it."""
    verdicts = {interval.verdict_on_exceeding(claimed) for interval in intervals}
    return next(verdict for verdict in ("Not held", "Not shown", "Held") if verdict in verdicts)
