"""One invocation of the workflow, as its steps need to know it."""

import pickle
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernelgate import layout
from kernelgate.config.schema import Config
from kernelgate.files import read_state, write_atomic

_FILE = layout.RUN / "run.pickle"


@dataclass
class Run:
    """Saved by the Snakemake process at its start, so that no job validates the config again."""

    id: str
    config: Config
    # For each target that was asked for, the backends that it covers.
    scopes: dict[str, list[str]]
    # The backends that were asked for by name: their device must be there.
    named: list[str] = field(default_factory=list)
    config_files: list[str] = field(default_factory=list)
    # The words after `--config`.
    settings: list[str] = field(default_factory=list)

    @property
    def backends(self) -> list[str]:
        return list(dict.fromkeys(name for scope in self.scopes.values() for name in scope))

    @property
    def suites(self) -> list[tuple[str, str]]:
        return [(name, suite) for name in self.backends for suite in self.config.suites_on(name)]

    def plan_file(self, backend: str, suite: str) -> Path:
        kind = self.config.suites[suite].kind
        return (
            layout.RUN
            / self.id
            / ("models" if kind == "fusion" else "build")
            / backend
            / f"{suite}.json"
        )

    def plans(self) -> list[dict[str, Any]]:
        return [read_state(self.plan_file(*pair)) for pair in self.suites]

    def command(self, target: str, *settings: str) -> str:
        """How to ask for another target with this run's config."""
        words = ["snakemake", target, *(["--configfile"] if self.config_files else [])]
        keys = tuple(f"{setting.partition('=')[0]}=" for setting in (*settings, "fresh"))
        values = [*(kept for kept in self.settings if not kept.startswith(keys)), *settings]
        return shlex.join([*words, *self.config_files, *(["--config"] if values else []), *values])

    def save(self) -> None:
        write_atomic(_FILE, pickle.dumps(self))

    @staticmethod
    def load() -> "Run":
        run: Run = pickle.loads(_FILE.read_bytes())
        return run
