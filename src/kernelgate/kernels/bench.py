"""Getting kernels ready to run on one device. The pipeline and the command line share this."""

import contextlib
import functools
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from kernelgate.builds import binaries
from kernelgate.builds.toolchain import MACOS, BuildError, Toolchain
from kernelgate.config.schema import Device
from kernelgate.errors import UserError, suggestion
from kernelgate.files import shown, write_atomic
from kernelgate.hashing import digest_bytes
from kernelgate.jobs import Planner
from kernelgate.kernels import arguments, build, case_file, features, native, program
from kernelgate.kernels.arguments import Case
from kernelgate.kernels.build import Code, Parts
from kernelgate.kernels.declaration import Kernel
from kernelgate.kernels.discover import DeclarationError
from kernelgate.params import label
from kernelgate.records import Status


class OriginalFailed(BuildError):
    """The build whose result was to be the reference gave none."""

    def __init__(self, report: native.Report, log: list[str]) -> None:
        super().__init__(
            f"the original build gives no reference: {report['message']}", "".join(log)
        )
        self.status = Status(report["status"])


class Bench:
    def __init__(self, planner: Planner, device: str, timeout: float) -> None:
        self.planner = planner
        self.device = device
        self.timeout = timeout
        self.settings = planner.backend.devices[device]
        self.toolchain = Toolchain(self.settings, planner.folder, planner.hashes)
        self.env = planner.environment(self.settings.env)

    @functools.cached_property
    def driver_toolchain(self) -> Toolchain:
        """The device's compiler with plain flags: -ffast-math would break the validator."""
        plain = Device(cc=self.settings.cc, cxx=self.settings.cxx, env=self.settings.env)
        return Toolchain(plain, self.planner.folder, self.planner.hashes)

    @functools.cached_property
    def driver(self) -> Path:
        return program.build_program([], self.driver_toolchain)

    def features(self, kernel: Kernel) -> list[str]:
        return features.needed(kernel, self.settings.flags)

    def obstacle(self, kernel: Kernel) -> str:
        lacking = features.lacking(self.features(kernel))
        return f"this processor lacks {', '.join(lacking)}" if lacking else ""

    def library_of(self, kernel: Kernel) -> Path | None:
        if kernel.library and kernel.build:
            return self.planner.build(kernel.build).folder / kernel.library
        return kernel.library

    def parts(self, kernel: Kernel) -> Parts:
        return build.compile_parts(kernel, self.toolchain, self.library_of(kernel), Path.cwd())

    def code(self, kernel: Kernel) -> Code:
        return self._linked(kernel, self.parts(kernel))

    def _linked(self, kernel: Kernel, parts: Parts, beside: Path | None = None) -> Code:
        try:
            return build.link(kernel, parts, self.toolchain, Path.cwd(), beside)
        except BuildError as error:
            if "-fPIC" not in error.log:
                raise
        # Code that is not position independent cannot be a library, so it goes into the driver.
        exhibit = program.Exhibit(kernel, parts, None, [], [])
        driver = program.build_program([exhibit], self.driver_toolchain)
        return Code(driver, binaries.closure(driver, self.planner.hashes, self.env), is_driver=True)

    def rewritten(self, kernel: Kernel, file: Path) -> Code:
        """The kernel's function as `file` defines it: a library, an archive or an object file."""
        beside = None
        if binaries.is_shared(file):
            parts = Parts(shared=file)
            with contextlib.suppress(BuildError):  # a lone copy borrows the original's neighbours
                original = self.library_of(kernel)
                beside = original.parent if original else None
        else:
            defined = self.planner.hashes.derived("symbols", file, binaries.defined_symbols)
            if kernel.symbol not in defined:
                advice = suggestion(kernel.symbol, defined) if defined else "Name an object file."
                raise BuildError(f"{shown(file)} defines no function {kernel.symbol}. {advice}")
            parts = build.with_library(self._helpers(kernel), file, first=True)
        return self._linked(kernel, parts, beside)

    def _helpers(self, kernel: Kernel) -> Parts:
        """The original's code, for what a rewritten function calls but does not bring along."""
        try:
            parts = self.parts(kernel)
        except BuildError:
            return Parts(flags=list(kernel.flags))
        parts.flags += [] if MACOS else ["-Wl,--allow-multiple-definition"]
        return parts

    def spec(self, code: Code) -> dict[str, Any]:
        return {
            "driver": str(code.library if code.is_driver else self.driver),
            "code": code.as_spec(),
            "env": self.env,
            "timeout": self.timeout,
            "scale": self.planner.config.scale,
        }

    def learn(self, case: Case, original: Code, origin: str) -> None:
        """Take what `original` computes as the expected value of outputs with no reference."""
        unknown = case.unknown_outputs
        for buffer in unknown:
            arguments.poison(buffer)
        with tempfile.TemporaryDirectory() as folder:
            blank, captured, log = Path(folder) / "case", Path(folder) / "outputs", list[str]()
            blank.write_bytes(case_file.encode(case))
            spec = self.spec(original)
            report = native.drive(spec, {"file": str(blank)}, log, "--capture", str(captured))
            if report["status"] != Status.OK:
                raise OriginalFailed(report, log)
            with captured.open("rb") as file:
                for buffer in unknown:
                    values = np.frombuffer(file.read(buffer.nbytes), buffer.dtype)
                    buffer.expected = values.reshape(buffer.shape)
        case.note = f"no reference was declared: the expected values are those of {origin}"
        try:
            arguments.complete(case)
        except UserError as error:
            text = f"{shown(case.kernel.file)}: {error} (it comes from {origin}; unwritten is NaN)"
            raise DeclarationError(text) from None

    def replay(self, name: str) -> str:
        """The command that runs one case as this bench does."""
        config, words = self.planner.config, ["kernelgate", "run", name]
        if self.device != next(iter(self.planner.backend.devices)):
            words += ["--device", self.device]
        if config.seed:
            words += ["--seed", str(config.seed)]
        return shlex.join(words)


def stored(case: Case, folder: Path) -> dict[str, Any]:
    """Write a case's file, named by its content, and give what a runner needs to know of it."""
    data = case_file.encode(case)
    path = folder / f"{digest_bytes(data)}.case"
    if not path.exists() or path.stat().st_size != len(data):
        write_atomic(path, data)
    plain = (int, float, str, bool)
    return {
        "name": case.name,
        "file": os.path.abspath(path),
        "params": {k: v if type(v) in plain else label(v) for k, v in case.params.items()},
        "flops": case.flops,
        "bytes": case.bytes,
        "footprint": case.footprint,
    }
