"""From the names on a command line to kernels, their config, and a bench to run them on."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate import layout
from kernelgate.config.schema import Config, KernelSuite
from kernelgate.errors import UserError, suggestion
from kernelgate.files import shown, user_cache
from kernelgate.hashing import Hashes, digest
from kernelgate.jobs import Planner, selected
from kernelgate.kernels import discover
from kernelgate.kernels.bench import Bench
from kernelgate.kernels.declaration import Kernel

_CONFIG = Path("config/config.yaml")
MAX_SCALE = 100_000


@dataclass
class Request:
    patterns: list[str]
    configfile: Path | None = None
    device: str | None = None
    seed: int | None = None
    timeout: float | None = None
    scale: float = 1
    # Where the user typed the command. Work then goes on in the project's folder.
    origin: Path = field(default_factory=Path.cwd)


@dataclass
class Choice:
    kernel: Kernel
    cases: list[str]
    # What to put before a case's name so that a command line finds it again.
    prefix: str = ""
    suite: KernelSuite = field(default_factory=lambda: KernelSuite(files=[]))


def enter_project(configfile: Path | None) -> Path | None:
    """Change to the nearest folder above that has a config. Gives `configfile` as seen from it."""
    absolute = configfile.absolute() if configfile else None
    root = _project_above(Path.cwd())
    if root:
        os.chdir(root)
    elif not absolute:
        raise UserError(
            f"there is no {_CONFIG} here or above. Run `kernelgate init`, "
            "or name a declaration directly: path/file.py::name"
        )
    return Path(shown(absolute)) if absolute else None


def _project_above(folder: Path) -> Path | None:
    places = (folder, *folder.parents)
    return next(
        (p for p in places if (p / _CONFIG).is_file() and (p / "Snakefile").is_file()), None
    )


def load(configfile: Path | None) -> Config:
    from kernelgate.config.load import load_config

    return load_config([configfile] if configfile else [])


def other_configs() -> list[Path]:
    return [path for path in sorted(_CONFIG.parent.glob("*.yaml")) if path != _CONFIG]


def declared(config: Config, problems: list[str]) -> Iterator[tuple[KernelSuite, Kernel]]:
    """Every kernel of a config. A file that cannot be read is noted and passed over."""
    for suite in config.suites.values():
        if isinstance(suite, KernelSuite):
            for file in discover.files_matching(suite.files):
                try:
                    yield from ((suite, k) for k in discover.kernels_in(file, config.timeout))
                except UserError as error:
                    problems.append(str(error))


class Selection:
    def __init__(self, request: Request) -> None:
        for name, value in (("SCALE", request.scale), ("--timeout", request.timeout)):
            if value is not None and not (math.isfinite(value) and 0 < value <= MAX_SCALE):
                raise UserError(f"{name} must be above 0 and at most {MAX_SCALE:,}. Try .5 or 2.")
        self.request = request
        self.work = layout.WORK
        self.choices: list[Choice] = []
        direct = [pattern for pattern in request.patterns if _names_a_file(pattern)]
        for pattern in direct:
            self._choose_from_file(pattern)
        if by_name := [pattern for pattern in request.patterns if pattern not in direct]:
            self._choose_by_name(by_name)
        else:
            self._find_builds()
        seed = self.config.seed if request.seed is None else request.seed
        self.config: Config = dataclasses.replace(self.config, seed=seed, scale=request.scale)

    def _choose_from_file(self, pattern: str) -> None:
        path, _, name = pattern.partition("::")
        file = Path(os.path.abspath(path))
        if not file.is_file():
            raise UserError(f"{path}: no such file. Check the path.")
        kernels = discover.kernels_in(file, self.request.timeout or 0)
        found = [
            Choice(k, cases, f"{path}::") for k in kernels if (cases := _cases(k, name or "*"))
        ]
        if not found:
            advice = suggestion(name, _names(kernels, name))
            raise UserError(f"{path} declares no kernel called {name}. {advice}")
        self.choices += found

    def _find_builds(self) -> None:
        """A file needs no project, unless it names a build target or a project's device."""
        request = self.request
        builds = {choice.kernel.build for choice in self.choices} - {None}
        in_project = _project_above(Path.cwd())
        if request.configfile or (in_project and (builds or request.device)):
            for configfile in self._candidates():
                self.config = load(configfile)
                if builds <= set(self.config.builds):
                    break
        else:
            self.config = Config()
            os.chdir(self.choices[0].kernel.file.parent)
            self.work = user_cache() / "work" / digest(os.getcwd())

    def _candidates(self) -> list[Path | None]:
        given = enter_project(self.request.configfile)
        return [given] if given else [None, *other_configs()]

    def _choose_by_name(self, patterns: list[str]) -> None:
        """The default config is searched first, then the ready ones beside it."""
        problems: list[str] = []
        known: list[Kernel] = []
        for configfile in self._candidates():
            try:
                self.config = load(configfile)
                found = list(declared(self.config, problems))
            except UserError:
                if configfile and not self.request.configfile:
                    continue
                raise
            known += [kernel for _, kernel in found]
            if all(any(_cases(kernel, pattern) for _, kernel in found) for pattern in patterns):
                for suite, kernel in found:
                    cases = dict.fromkeys(
                        c for pattern in patterns for c in _cases(kernel, pattern)
                    )
                    self.choices += [Choice(kernel, list(cases), "", suite)] if cases else []
                return
        lost = [pattern for pattern in patterns if not any(_cases(k, pattern) for k in known)]
        if not lost:
            raise UserError("these kernels belong to different configs. Name those of one.")
        unread = f" It may be in a file that cannot be read: {problems[0]}" if problems else ""
        advice = suggestion(lost[0], _names(known, lost[0]))
        raise UserError(f"no kernel is called {lost[0]}. {advice}{unread}")

    @contextlib.contextmanager
    def benches(self) -> Iterator[list[tuple[Choice, Bench]]]:
        if self.work == layout.WORK:
            layout.keep_out_of_git(layout.RESULTS)
        with Hashes(self.work / "hashes" / "command-line.json") as hashes:
            cores = os.cpu_count() or 1
            planners = {
                n: Planner(self.config, n, hashes, cores, self.work) for n in self.config.backends
            }
            yield [(choice, self._bench(choice, planners)) for choice in self.choices]

    def _bench(self, choice: Choice, planners: dict[str, Planner]) -> Bench:
        backends = list(planners) if choice.prefix else choice.suite.backends
        owners = {d: name for name in reversed(backends) for d in planners[name].backend.devices}
        device = self.request.device or next(iter(planners[backends[0]].backend.devices))
        if device not in owners:
            raise UserError(f"--device: there is no device {device}. {suggestion(device, owners)}")
        planner = planners[owners[device]]
        # Outside the pipeline, a thread count in the environment is the user's own.
        planner.threads = {k: os.environ.get(k, v) for k, v in planner.threads.items()}
        return Bench(planner, device, self.request.timeout or planner.timeout(choice.suite))


def _names_a_file(pattern: str) -> bool:
    return "::" in pattern or pattern.endswith(".py")


def _cases(kernel: Kernel, pattern: str) -> list[str]:
    return [case for case in kernel.cases() if selected([pattern], kernel.name, case)]


def _names(kernels: list[Kernel], like: str) -> list[str]:
    return [name for k in kernels for name in (k.cases() if "/" in like else [k.name])]
