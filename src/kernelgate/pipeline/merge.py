"""All of a run's rows in one table. Only what the plans name takes part, never a leftover."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernelgate import layout, tables
from kernelgate.pipeline.cache import Entry
from kernelgate.pipeline.measure import DEVICE
from kernelgate.pipeline.run import Run
from kernelgate.records import WHOLE_SUITE, Measurement, Status


def merge() -> None:
    run = Run.load()
    rows = [row for plan in run.plans() for row in _rows_of(run, plan)]
    tables.write_measurements(layout.MEASUREMENTS, rows)


def _rows_of(run: Run, plan: dict[str, Any]) -> Iterator[Measurement]:
    backend, absent = plan["backend"], False
    needed = backend in run.named or not run.config.backends[backend].optional
    files = shlex.join(word for file in run.config_files for word in ("--configfile", file))
    for row in _collected(plan):
        row.suite, row.backend = plan["suite"], backend
        if row.replay.startswith("kernelgate run") and files:
            row.replay += f" {files}"
        if (row.case, row.metric) == (WHOLE_SUITE, DEVICE):
            if absent:
                continue  # every job of the suite says the same
            absent, row.status = True, Status.ERROR if needed else Status.SKIPPED
        yield row


def _collected(plan: dict[str, Any]) -> Iterator[Measurement]:
    for job in plan["jobs"]:
        for row in Entry.at(Path(job["path"])).rows():
            row.device, row.fresh = row.device or job["device"], not job["cached"]
            row.replay = row.replay or job["replay"]
            yield row
    for fields in plan["rows"]:
        row = Measurement.from_dict(fields)
        row.provenance = plan["provenance"]
        yield row
