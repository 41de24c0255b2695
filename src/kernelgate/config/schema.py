"""Every config key, its type and its default. config/README.md says what each one means."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Ge, Gt, Le, MinLen

from kernelgate.params import selected

Seconds = Annotated[float, Gt(0), Le(7 * 86400)]
Scale = Annotated[float, Gt(0), Le(100_000)]
Effect = Annotated[float, Gt(0), Le(1)]
Bound = Annotated[float, Ge(0), Le(1e30)]
# One value where a list is expected is taken as a list of one.
Strings = Annotated[list[str], "one or more"]
# A string is split as a shell would split it.
Words = Annotated[list[str], "words"]


@dataclass(kw_only=True)
class Section:
    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }


@dataclass(kw_only=True)
class Device(Section):
    cc: str | None = None
    cxx: str | None = None
    flags: Words = field(default_factory=lambda: ["-O2"])
    native: bool = False
    env: dict[str, str] = field(default_factory=dict)


def default_devices() -> dict[str, Device]:
    return {"native": Device(flags=["-O3"], native=True), "portable": Device()}


@dataclass(kw_only=True)
class Backend(Section):
    default: bool = True
    optional: bool = False
    devices: Annotated[dict[str, Device], MinLen(1)] = field(default_factory=default_devices)
    env: dict[str, str] = field(default_factory=dict)
    conda: str | None = None
    provider: str = "CPUExecutionProvider"
    provider_options: dict[str, str] = field(default_factory=dict)
    cmake: Words = field(default_factory=list)
    fusion_device: str | None = None
    prefix: str | None = None
    parallel: Annotated[int, Ge(1)] | None = None
    needs: Literal["Metal"] | None = None

    def obstacle(self) -> str:
        """Why it cannot run on this system. No hardware is probed."""
        lacking = self.needs and sys.platform != "darwin"
        return f"needs {self.needs}, which only macOS has. Run it on a Mac" if lacking else ""


@dataclass(kw_only=True)
class Package(Section):
    name: str
    version: str
    sha256: str
    folder: str = "."


@dataclass(kw_only=True)
class Build(Section):
    source: str = "."
    package: Package | None = None
    cmake: Words | None = None
    targets: Strings = field(default_factory=list)
    command: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    timeout: Seconds = 3600


@dataclass(kw_only=True)
class BaseSuite(Section):
    backends: Annotated[Strings, MinLen(1)] = field(default_factory=lambda: ["CPU"])
    timeout: Seconds | None = None
    min_effects: dict[str, Effect] = field(default_factory=dict)


@dataclass(kw_only=True)
class KernelSuite(BaseSuite):
    kind: Literal["kernels"] = "kernels"
    files: Annotated[Strings, MinLen(1)]
    paired: bool = True


@dataclass(kw_only=True)
class Model(Section):
    architecture: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    file: str | None = None
    moe: bool | None = None
    dims: dict[Literal["prefill", "decode"], dict[str, int]] = field(default_factory=dict)
    inputs: str | None = None


@dataclass(kw_only=True)
class FusionSuite(BaseSuite):
    kind: Literal["fusion"] = "fusion"
    engine: Literal["onnxruntime", "llama.cpp"] = "onnxruntime"
    models: dict[str, Model] = field(default_factory=dict)
    max_nmse_dev: Bound | None = None
    excused: dict[str, Annotated[str, MinLen(1)]] = field(default_factory=dict)


Suite = KernelSuite | FusionSuite
SUITE_KINDS: dict[str, type[Suite]] = {"kernels": KernelSuite, "fusion": FusionSuite}


@dataclass(kw_only=True)
class Config(Section):
    seed: Annotated[int, Ge(0), Le(2**31)] = 0
    scale: Scale = 1
    timeout: Seconds = 30
    min_effect: Effect = 0.01
    strict: bool = False
    only: Annotated[list[str], "commas"] = field(default_factory=list)
    fresh: bool = False
    base: str | None = None
    machine: str | None = None
    baselines: str = "baselines"
    llama_cpp: str | None = None
    builds: dict[str, Build] = field(default_factory=dict)
    backends: dict[str, Backend] = field(default_factory=lambda: {"CPU": Backend()})
    suites: dict[str, Suite] = field(default_factory=dict)

    def suites_on(self, backend: str) -> dict[str, Suite]:
        return {name: suite for name, suite in self.suites.items() if backend in suite.backends}

    def min_effect_of(self, suite: str, case: str) -> float:
        """The last of the suite's patterns that matches the case or its kernel wins."""
        own = self.suites[suite].min_effects if suite in self.suites else {}
        names = case, case.partition("/")[0]
        return next((own[p] for p in reversed(own) if selected([p], *names)), self.min_effect)

    def baseline(self, backend: str, ending: str) -> Path:
        return Path(self.baselines) / f"{backend}{ending}"


@dataclass
class Origin:
    """What a config was loaded from, beyond the default file."""

    files: list[str] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)
