"""Timing a kernel against its base: both builds in turn, in several fresh processes."""

import statistics
from typing import Any

from kernelgate import paired
from kernelgate.kernels import native
from kernelgate.records import CHANGE, Measurement, Status

# A process has a bias of its own, so many short ones tell more than a few long ones.
_PROCESSES_IN_BUDGET = 25
_LONGEST_PROCESS = 0.25


class _Failed(Exception):
    def __init__(self, report: native.Report) -> None:
        self.report = report


def measure(spec: dict[str, Any], log: list[str]) -> list[Measurement]:
    return [_compare(spec, case, log) for case in spec["cases"]]


def _compare(spec: dict[str, Any], case: dict[str, Any], log: list[str]) -> Measurement:
    base, effort = spec["base"], paired.Effort(**case["effort"])
    options = [str(min(effort.seconds / _PROCESSES_IN_BUDGET, _LONGEST_PROCESS))]
    options += [
        "--base",
        base["library"],
        "--base-symbol",
        base["symbol"],
        "--base-init",
        base["init"],
    ]
    options += [word for need in base["needs"] for word in ("--base-need", need)]
    reports: list[native.Report] = []

    def once() -> float:
        known = ["--call-ns", str(reports[-1]["median_ns"])] if reports else []
        report = native.drive(spec, case, log, *options, *known, "--order", str(len(reports) + 1))
        if report["status"] != Status.OK:
            raise _Failed(report)
        reports.append(report)
        return float(report["log_ratio"])

    try:
        row = paired.compare(case["name"], once, effort)
    except _Failed as failure:
        return _without_answer(case, failure.report)
    row.params, row.replay = case["params"], case["replay"]
    row.details |= {key: sum(report[key] for report in reports) for key in ("calls", "validated")}
    for side in ("", "base_"):
        row.details[f"{side}median_ns"] = statistics.median(r[f"{side}median_ns"] for r in reports)
        pooled = sorted(value for report in reports for value in report[f"{side}quantiles_ns"])
        row.details[f"{side}quantiles"] = pooled[len(reports) // 2 :: len(reports)]
    return row


def _without_answer(case: dict[str, Any], report: native.Report) -> Measurement:
    message = report["message"]
    if message.startswith(("cannot load", "while loading")):
        return paired.not_compared(case["name"], f"the two builds do not load together ({message})")
    if report.get("base_failed"):
        reason = f"the base fails on these inputs ({message}). The next edit will have a base"
        return paired.not_compared(case["name"], reason)
    row = native.time_row(case, report)
    row.metric, row.unit = CHANGE, "%"
    return row
