"""A kernels suite as jobs: one for each kernel and device."""

import copy
import dataclasses
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kernelgate.builds.toolchain import BuildError
from kernelgate.config.schema import KernelSuite
from kernelgate.errors import UserError
from kernelgate.files import shown
from kernelgate.jobs import Job, Planner, SuitePlan
from kernelgate.kernels import arguments, discover
from kernelgate.kernels.arguments import Case
from kernelgate.kernels.bench import Bench, OriginalFailed, stored
from kernelgate.kernels.build import Code
from kernelgate.kernels.declaration import Kernel
from kernelgate.records import Measurement, Status


def plan(planner: Planner, name: str, suite: KernelSuite) -> SuitePlan:
    result = SuitePlan()
    timeout = planner.timeout(suite)
    kernels = _declared(planner, suite, result)
    result.names += [kernel.name for kernel in kernels]
    kernels = [kernel for kernel in kernels if planner.selects(name, kernel.name)]
    benches = [Bench(planner, device, timeout) for device in planner.backend.devices]
    codes = _build_all(planner, benches, kernels)
    data = planner.folder / "cases" / name
    for kernel in kernels:
        _plan_kernel(kernel, benches, codes, data, result)
    used = {case["file"] for job in result.jobs for case in job.spec["cases"]}
    for path in data.glob("*.case"):
        if os.path.abspath(path) not in used:
            path.unlink()
    return result


def _declared(planner: Planner, suite: KernelSuite, result: SuitePlan) -> list[Kernel]:
    found: dict[str, Kernel] = {}
    for file in discover.files_matching(suite.files):
        try:
            for kernel in discover.kernels_in(file, planner.timeout(suite)):
                first = found.setdefault(kernel.name, kernel)
                if first is not kernel:
                    where = f"{shown(file)}: {kernel.name} is also in {shown(first.file)}"
                    raise UserError(f"{where}. Give one of them a name=")
        except UserError as error:
            result.rows.append(planner.failure(shown(file), "time", error))
            result.names.append(file.stem)
    if not found and not result.rows:
        raise UserError(f"no @kernel is declared in {', '.join(suite.files)}. Check `files`")
    return list(found.values())


Built = dict[tuple[str, str], Code | Measurement]


def _build_all(planner: Planner, benches: list[Bench], kernels: list[Kernel]) -> Built:
    """For each kernel and device its code, or the row that says why there is none."""

    def attempt(kernel: Kernel, bench: Bench) -> Code | Measurement:
        try:
            if obstacle := bench.obstacle(kernel):
                row = Measurement(kernel.name, "time", status=Status.SKIPPED, message=obstacle)
                return dataclasses.replace(row, device=bench.device)
            return bench.code(kernel)
        except (BuildError, UserError) as error:
            row = planner.failure(kernel.name, "time", error, bench.device)
            return dataclasses.replace(row, replay=bench.replay(kernel.name))

    # A device's flags do not reach into a library, so a second device would repeat the first.
    pairs = [
        (kernel, bench)
        for kernel in kernels
        for index, bench in enumerate(benches)
        if kernel.sources or all(bench.env != other.env for other in benches[:index])
    ]
    with ThreadPoolExecutor(planner.cores) as pool:
        built = list(pool.map(lambda pair: attempt(*pair), pairs))
    return {(k.name, bench.device): code for (k, bench), code in zip(pairs, built, strict=True)}


def _plan_kernel(
    kernel: Kernel, benches: list[Bench], codes: Built, data: Path, result: SuitePlan
) -> None:
    planner, timeout = benches[0].planner, benches[0].timeout
    built = [(bench, codes.get((kernel.name, bench.device))) for bench in benches]
    result.rows += [code for _, code in built if isinstance(code, Measurement)]
    runnable = [(bench, code) for bench, code in built if isinstance(code, Code)]
    entries: dict[str, list[dict[str, Any]]] = {bench.device: [] for bench, _ in runnable}
    for name in kernel.cases() if runnable else ():
        try:
            case = arguments.prepare(kernel, name, planner.config.seed, timeout)
        except UserError as error:
            result.rows.append(planner.failure(name, "time", error))
            continue
        shared = None if case.unknown_outputs else stored(case, data)
        for bench, code in runnable:
            try:
                entry = shared or stored(_learned(case, bench, code), data)
                entries[bench.device].append({**entry, "replay": bench.replay(name)})
            except (BuildError, UserError) as error:
                row = planner.failure(name, "time", error, bench.device)
                row.status = error.status if isinstance(error, OriginalFailed) else row.status
                result.rows.append(row)
    for bench, code in runnable:
        if entries[bench.device]:
            result.jobs.append(_job(kernel, bench, code, entries[bench.device]))


def _learned(case: Case, bench: Bench, code: Code) -> Case:
    own = dataclasses.replace(case, calls=[list(map(copy.copy, call)) for call in case.calls])
    bench.learn(own, code, "this same build")
    return own


def _job(kernel: Kernel, bench: Bench, code: Code, cases: list[dict[str, Any]]) -> Job:
    planner, toolchain = bench.planner, bench.toolchain
    identity = [
        code.closure.fingerprint,
        [(Path(case["file"]).name, case["replay"]) for case in cases],
        planner.code_hash("kernels/driver/*.[ch]", "kernels/native.py"),
        [toolchain.identity(), toolchain.flags, kernel.flags],
        planner.conditions(bench.env),
        code.closure.variables(dict(os.environ)),
        float(planner.config.scale),
    ]
    spec = {**bench.spec(code), "cases": cases}
    provenance = {"compiler": " ".join([toolchain.version, *toolchain.flags])}
    title = f"{kernel.name} on {bench.device}"
    return Job(title, "kernelgate.kernels.native", bench.device, True, identity, spec, provenance)
