"""A command suite as jobs: one for each point of its grid."""

import glob
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgate import paired
from kernelgate.builds import binaries
from kernelgate.config.schema import CommandSuite
from kernelgate.errors import UserError
from kernelgate.hashing import digest, files_under
from kernelgate.jobs import Job, Planner, SuitePlan
from kernelgate.params import case_name, grid, label
from kernelgate.revision import NoBase, Revision

_INTERMEDIATE = re.compile(r"(^|/)(CMakeFiles/|\.|Makefile$|CMakeCache\.txt$)|\.(o|d|ninja|cmake)$")


@dataclass
class _Side:
    """The command as one revision has it."""

    planner: Planner
    suite: CommandSuite
    root: Path
    build: Path | None
    env: dict[str, str]
    # A hash of the build target's source tree.
    revision: str = ""

    def __post_init__(self) -> None:
        self._hashes: dict[Path, str] = {}
        self.inputs = [
            self._hash(path) for pattern in self.suite.inputs for path in self._match(pattern)
        ]
        made = files_under(self.build) if self.build else ()
        self.products = [
            self._hash(path)
            for path in made
            if not _INTERMEDIATE.search(os.path.relpath(path, self.build))
        ]

    def _match(self, pattern: str) -> list[Path]:
        names = (
            [pattern]
            if (self.root / pattern).exists()
            else glob.glob(pattern, root_dir=self.root, recursive=True)
        )
        if not names:
            raise UserError(f"no file matches the input {pattern}. Check the suite's `inputs`")
        paths = [self.root / name for name in sorted(names)]
        files = (
            file for path in paths for file in (files_under(path) if path.is_dir() else [path])
        )
        return [file for file in files if "__pycache__" not in file.parts]

    def _hash(self, path: Path) -> str:
        """A program counts by its code and its libraries; any other file by its bytes."""
        if path not in self._hashes:
            hashes = self.planner.hashes
            program = binaries.is_linked(path) and binaries.closure(path, hashes, self.env)
            self._hashes[path] = program.fingerprint if program else hashes.of(path)
        return self._hashes[path]

    def command(self, point: dict[str, Any], portable: bool = False) -> str:
        """With `portable`, the places that differ between checkouts stay as placeholders."""
        values = {name: label(value) for name, value in point.items()}
        if not portable:
            values |= {
                "python": sys.executable,
                **({"build": str(self.build)} if self.build else {}),
            }

        def filled(text: str, quote: Any) -> str:
            return re.sub(
                r"(?<!\$)\{(\w+)\}", lambda m: quote(values[m[1]]) if m[1] in values else m[0], text
            )

        given = self.suite.command
        if isinstance(given, str):
            return filled(given, shlex.quote)
        # The job puts a quoted path in the place of {output}, so that stays outside the quotes.
        words = (filled(word, str).split("{output}") for word in given)
        return " ".join("{output}".join(map(shlex.quote, parts)) for parts in words)

    def _named(self, point: dict[str, Any]) -> list[Path]:
        """The program, and any word that names a file, count as inputs without being listed."""
        command = re.sub(r">+\s*\S+", "", self.command(point))  # not what it redirects into
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            words = command.split()
        program = shutil.which(words[0]) if words and "/" not in words[0] else None
        named = [self.root / word for word in (*filter(None, [program]), *words) if len(word) < 255]
        written = self.suite.output and self.root / self.suite.output
        return [path for path in named if path != written and os.path.isfile(path)]

    def content(self, point: dict[str, Any]) -> list[Any]:
        files = list(map(self._hash, self._named(point)))
        return [
            self.command(point, portable=True),
            self.inputs,
            self.products,
            files,
            self.suite.env,
        ]

    def sources(self, point: dict[str, Any]) -> str:
        """A hash of what this side is made from that is the same on every machine."""
        listed = [path for pattern in self.suite.inputs for path in self._match(pattern)]
        own = [path for path in (*listed, *self._named(point)) if path.is_relative_to(self.root)]
        hashes = [self.planner.hashes.of(path) for path in own]
        return "src-" + digest(self.command(point, portable=True), hashes, self.revision)[:12]

    def spec(self, point: dict[str, Any]) -> dict[str, Any]:
        env = {**self.env, "PYTHONDONTWRITEBYTECODE": "1"}
        return {
            "command": self.command(point),
            "cwd": str(self.root),
            "env": env,
            "output": self.suite.output,
        }


def plan(planner: Planner, name: str, suite: CommandSuite) -> SuitePlan:
    points = {case_name(name, point): point for point in grid(suite.params)}
    result = SuitePlan(names=list(points))
    points = {case: point for case, point in points.items() if planner.selects(name, case)}
    if not points:
        return result
    folder = planner.build(suite.build).folder if suite.build else None
    current = _Side(planner, suite, Path.cwd(), folder, planner.environment(suite.env))
    base = _base(planner, name, suite) if suite.is_paired else None
    code = planner.code_hash("commands/run.py", "formats/*.py", "delimited.py")
    common = {"timeout": suite.timeout or max(planner.config.timeout, 600), "format": suite.format}
    for case, point in points.items():
        content = current.content(point)
        spec = {**common, "case": case, "params": point, "current": current.spec(point)}
        spec["repeats"] = suite.repeats
        identity: list[Any] = [case, content, code, suite.format, suite.output, suite.repeats]
        identity.append(planner.conditions(current.env))
        # Points that all write the same file must not run side by side.
        alone = suite.timed or (bool(suite.output) and len(points) > 1)
        result.jobs.append(
            Job(case, "kernelgate.commands.run", "", alone, identity, spec, only=case)
        )
        if isinstance(base, NoBase):
            result.rows.append(paired.not_compared(case, str(base)))
        elif base and base.content(point) == content:
            result.rows.append(paired.identical(case))
        elif base:
            more = {"base": base.spec(point), "judges": suite.judges}
            more["effort"] = planner.effort(name, case, len(points))
            identity = [*identity, base.content(point), suite.judges, float(planner.config.scale)]
            identity.append(planner.code_hash("commands/pair.py", "paired.py", "stats.py"))
            job = Job(
                f"{case}, against the base",
                "kernelgate.commands.pair",
                "",
                True,
                identity,
                spec | more,
            )
            job.only, job.details = case, {"base_sources": base.sources(point)}
            result.jobs.append(job)
    return result


def _base(planner: Planner, name: str, suite: CommandSuite) -> _Side | NoBase:
    revision = Revision(planner)
    try:
        before = revision.config.suites.get(name)
        if not isinstance(before, CommandSuite):
            raise NoBase("the suite is new since the base revision. The next edit will have a base")
        built = revision.build(before.build) if before.build else None
        env = planner.environment(before.env)
        return _Side(
            planner,
            before,
            revision.root,
            built.folder if built else None,
            env,
            built.revision if built else "",
        )
    except UserError as error:
        return NoBase(f"at the base revision {error}")
    except NoBase as reason:
        return reason
