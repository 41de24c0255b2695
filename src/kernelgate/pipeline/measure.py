"""One cached job. A case that fails is a result: the job succeeds and stores a row that says so."""

import importlib
from datetime import UTC, datetime
from pathlib import Path

from kernelgate.errors import UserError
from kernelgate.files import read_state, write_atomic
from kernelgate.jobs import DeviceAbsent
from kernelgate.pipeline.cache import Entry
from kernelgate.records import WHOLE_SUITE, Measurement, Status

DEVICE = "device"


def absent_row(reason: str) -> Measurement:
    return Measurement(WHOLE_SUITE, DEVICE, status=Status.SKIPPED, message=reason)


def measure(output: str, log_file: str) -> None:
    entry = Entry.at(Path(output))
    job = read_state(entry.spec)
    if job is None:
        raise UserError(f"{entry.spec}: no such job. Ask for a target such as `check` instead.")
    log: list[str] = []
    try:
        rows = importlib.import_module(job["runner"]).measure(job["spec"], log)
    except DeviceAbsent as absent:
        rows = [absent_row(str(absent))]
    for row in rows:
        row.log = log_file
    write_atomic(Path(log_file), "\n".join(log))
    if any(row.status == Status.ERROR or row.metric == DEVICE for row in rows):
        entry.path.parent.mkdir(parents=True, exist_ok=True)
        entry.try_again_next_run()
    date = datetime.now(UTC).isoformat(timespec="milliseconds")
    entry.store(rows, {**job["provenance"], "date": date})
