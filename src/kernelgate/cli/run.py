"""`kernelgate run`."""

import contextlib
import dataclasses
import json
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kernelgate.builds.toolchain import BuildError
from kernelgate.cli.project import Choice, Request, Selection
from kernelgate.errors import UserError
from kernelgate.kernels import arguments, native
from kernelgate.kernels.bench import Bench, OriginalFailed, stored
from kernelgate.records import NEVER_RECORDED, Measurement, Status
from kernelgate.report.summary import plain, quantity


def run_kernels(request: Request, library: Path | None, calls: int, as_json: bool) -> int:
    if library and not library.is_file():
        raise UserError(f"{library}: no such file. Check --library.")
    options = ["--library", str(library)] if library else []
    options += ["--configfile", str(request.configfile)] if request.configfile else []
    options += ["--timeout", f"{request.timeout:g}"] if request.timeout else []
    library = library and library.absolute()
    rows = []
    with contextlib.redirect_stdout(sys.stderr):
        selection = Selection(request)
    with selection.benches() as benches:
        for choice, bench in benches:
            for row in _run(choice, bench, library, calls):
                row.replay += f" {shlex.join(options)}" if options else ""
                rows.append(row)
                if not as_json:
                    print(_line(row), flush=True)
    if as_json:
        print(json.dumps([_fields(row) for row in rows], indent=1))
    statuses = {row.status for row in rows}
    return 0 if Status.OK in statuses and not statuses & NEVER_RECORDED else 1


def _run(choice: Choice, bench: Bench, library: Path | None, calls: int) -> Iterator[Measurement]:
    kernel = choice.kernel

    def without_result(name: str, status: Status, message: str) -> Measurement:
        row = Measurement(name, "time", status=status, message=message)
        return dataclasses.replace(row, replay=bench.replay(choice.prefix + name))

    if obstacle := bench.obstacle(kernel):
        yield from (without_result(name, Status.SKIPPED, obstacle) for name in choice.cases)
        return
    try:
        code = bench.rewritten(kernel, library) if library else bench.code(kernel)
        spec = {**bench.spec(code), "calls": calls}
    except BuildError as error:
        print(error.log if error.log != str(error) else "", file=sys.stderr, end="")
        yield from (without_result(name, Status.ERROR, str(error)) for name in choice.cases)
        return
    for name in choice.cases:
        case = arguments.prepare(kernel, name, bench.planner.config.seed, bench.timeout)
        try:
            if case.unknown_outputs:
                bench.learn(case, bench.code(kernel), "the original build")
        except BuildError as error:
            status = error.status if isinstance(error, OriginalFailed) else Status.ERROR
            yield without_result(name, status, str(error))
            continue
        with tempfile.TemporaryDirectory() as folder:
            entry = {**stored(case, Path(folder)), "replay": bench.replay(choice.prefix + name)}
            del case
            log: list[str] = []
            rows = native.measure({**spec, "cases": [entry]}, log)
        yield from rows


def _rates(row: Measurement) -> dict[str, float]:
    declared = {"gflops": row.details.get("flops"), "gbytes_per_s": row.details.get("bytes")}
    return {key: amount / row.value for key, amount in declared.items() if amount and row.value}


def _fields(row: Measurement) -> dict[str, object]:
    counts = {"calls": 0, "validated": 0, **row.details}
    known = {"case": row.case, "status": row.status, "median_ns": row.value, **counts}
    return {**known, **_rates(row), "message": row.message, "replay": row.replay}


def _line(row: Measurement) -> str:
    head = f"{row.status:<7} {row.case}  "
    if row.value is None:
        replay = f"\n        replay: {row.replay}" if row.status != Status.SKIPPED else ""
        return plain(f"{head}{row.message}{replay}")
    units = {"gflops": "GFLOP/s", "gbytes_per_s": "GB/s"}
    figures = [f"{quantity(row.value, 'ns')}/call"]
    figures += [f"{rate:.4g} {units[key]}" for key, rate in _rates(row).items()]
    figures.append(f"{row.details['calls']:,} calls, {row.details['validated']:,} validated")
    return plain(head + "  ".join(figures) + (f"\n        {row.message}" if row.message else ""))
