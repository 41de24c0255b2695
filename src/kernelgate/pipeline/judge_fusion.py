"""A backend's fusion rows, judged against its baseline file."""

import dataclasses
from collections import defaultdict

from kernelgate.baselines.document import Document
from kernelgate.baselines.fusion import FusionBaseline
from kernelgate.config.schema import FusionSuite
from kernelgate.judges import counts, results
from kernelgate.pipeline.judging import Judging
from kernelgate.records import NEVER_RECORDED, WHOLE_SUITE, Finding, FusionRow, Measurement, Status


def judge(work: Judging) -> None:
    suites = work.config.suites_on(work.backend).items()
    name, suite = next(
        ((name, suite) for name, suite in suites if isinstance(suite, FusionSuite)),
        ("fusion", FusionSuite()),
    )
    rows = work.rows_of("fusion")
    by_arch: dict[str, list[Measurement]] = defaultdict(list)
    unusable = set()
    for row in rows:
        if row.case == WHOLE_SUITE:
            work.findings.append(results.as_reported(row))
            continue
        arch = row.params["arch"]
        by_arch[arch].append(row)
        if row.metric != "count":
            finding = results.judge_nmse(row, suite.max_nmse_dev)
            work.findings.append(finding)
            if finding.status in NEVER_RECORDED:
                unusable.add(arch)

    path = work.config.baseline(work.backend, ".csv")
    baseline = FusionBaseline.parse(Document.read(path))
    expected: dict[str, list[FusionRow]] = defaultdict(list)
    for line in baseline.rows.values():
        expected[line.arch].append(line)
    moved: dict[str, list[Finding]] = {}
    for arch, own in by_arch.items():
        if not any(row.status == Status.ERROR for row in own):
            seen = [row for row in own if row.metric == "count"]
            moved[arch] = counts.judge_architecture(own[0], seen, expected.get(arch, []))
    if work.is_complete(rows):
        like = dataclasses.replace(work.note(name, Status.OK, ""), metric="count", notable=False)
        gone = [arch for arch in expected if arch not in by_arch]
        moved |= {arch: [counts.vanished(like, arch, expected[arch])] for arch in gone}

    findings = [finding for found in moved.values() for finding in found]
    accepted = {arch for arch, found in moved.items() if any(f.fails for f in found)} - unusable
    if moved and not baseline.document.exists:
        for finding in findings:
            finding.fails = False
        findings.append(work.absent_baseline(name, path))
    work.findings += findings
    if set(moved) - unusable:
        lines = [FusionRow.of(row) for row in rows if row.metric == "count"]
        work.proposals.append(baseline.updated(lines, accepted, work.backend))
