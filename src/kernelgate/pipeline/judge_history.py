"""A suite's figures against the history store, and adding a run to that store."""

import math
from collections.abc import Sequence

from kernelgate import units
from kernelgate.baselines.history import History, machine_of, origin_of, point_of, series_of
from kernelgate.config.schema import FigureSuite
from kernelgate.errors import suggestion
from kernelgate.judges import history as judges
from kernelgate.pipeline.judging import Judging
from kernelgate.records import CHANGE, Finding, Measurement, Status

_TREND_POINTS = 30
_MOST_TRENDS = 600


def judge(
    work: Judging,
    name: str,
    suite: FigureSuite,
    rows: list[Measurement],
    everything: list[Measurement] | None,
) -> None:
    """`everything` is all of the suite's rows if it ran completely, else None."""
    store = work.history
    known = [key for key in store.points if (key[0], key[2]) == (name, work.backend)]
    started = any(store.level(key) for key in known)
    rules = judges.Rules(
        suite.expressions, suite.min_count, tuple(suite.fail_new) if started else ()
    )
    for row in rows:
        bound = suite.timed and units.is_timing(row.unit) and not work.config.any_machine
        level = store.level(series_of(row), machine_of(row) if bound else None)
        if len(level) > suite.min_count:
            level.pop(origin_of(row), None)  # a cached figure is no witness for itself
        work.findings.append(judges.judge_figure(row, list(level.values())[-suite.window :], rules))
    if rows and not started:
        message = f"there is no history in {work.config.history} yet. A passing run starts it"
        work.findings.append(work.note(name, Status.NEW, message, fails=work.config.strict))
    if everything is None:
        return
    metrics, cases = {row.metric for row in rows}, {row.case for row in everything}
    for unused in rules.unused(metrics):
        advice = suggestion(unused, [f"{metric}_expression" for metric in metrics])
        work.findings.append(
            work.note(name, Status.SKIPPED, f"{unused} matches no metric. {advice}")
        )
    for key in known:
        if key[1] not in cases and suite.judge_of(key[4]) == "history" and store.level(key):
            message = "has a history, and this run did not produce it. Restore it, or record"
            work.findings.append(
                Finding(*key, Status.MISSING, message, fails=True, judge="history")
            )


def accept(store: History, rows: Sequence[Measurement], findings: Sequence[Finding]) -> int:
    """Start a new level where the history judge objects. Gives how many."""
    objected = {
        (f.suite, f.case, f.backend, f.device, f.metric)
        for f in findings
        if f.judge == "history" and (f.fails or f.status in (Status.REGRESSED, Status.MISSING))
    }
    seen = {series_of(row): row for row in rows if series_of(row) in objected}
    gone = Measurement("", "")
    store.append([(key, point_of(seen.get(key, gone), resets=True)) for key in sorted(objected)])
    return len(objected)


def add_run(store: History, rows: Sequence[Measurement], failed_backends: set[str]) -> None:
    """Only figures that the store lacks, so neither a cached one nor a whole run goes in twice."""
    store.append(
        [
            (series_of(row), point_of(row, counts=counts))
            for row in rows
            if row.is_usable
            if store.lacks(origin_of(row), counts := row.backend not in failed_backends)
        ]
    )


def trends(store: History, findings: Sequence[Finding]) -> list[dict[str, object]]:
    """The latest points of each series, for the report. Judged ones and timings come first."""
    lines: list[dict[str, object]] = []
    for f in sorted(
        findings, key=lambda f: (not f.fails, f.judge != "history", f.metric != "time")
    ):
        points = store.points.get((f.suite, f.case, f.backend, f.device, f.metric))
        if points and f.metric != CHANGE:
            latest = {p.origin: p for p in points if not math.isnan(p.value)}.values()
            kept = [(p.value, p.commit, p.date[:10], p.counts) for p in latest][-_TREND_POINTS:]
            if len(kept) > 1:
                lines.append({"finding": f.as_dict() | {"message": ""}, "points": kept})
        if len(lines) == _MOST_TRENDS:
            break
    return lines
