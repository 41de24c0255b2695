"""What must hold between the keys of a config that is otherwise well formed."""

import re
from collections.abc import Collection, Iterable

from kernelgate.config.architectures import check_options
from kernelgate.config.schema import Build, Config, FusionSuite
from kernelgate.errors import UserError, suggestion

# These names end up in file names, targets and baseline rows.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Problem(Exception):
    def __init__(self, place: tuple[str | int, ...], text: str) -> None:
        self.place = place
        self.text = text


def check_consistency(config: Config) -> None:
    _check_names(("builds",), config.builds)
    _check_names(("backends",), config.backends)
    _check_names(("suites",), config.suites)
    for name, backend in config.backends.items():
        _check_names(("backends", name, "devices"), backend.devices)
    for name, build in config.builds.items():
        _check_build(name, build)
    if not config.suites:
        raise Problem(("suites",), "there is nothing to gate. Add a suite; see config/README.md.")
    for name, suite in config.suites.items():
        for wanted in suite.backends:
            _check_known(("suites", name, "backends"), wanted, config.backends)
        if isinstance(suite, FusionSuite):
            _check_fusion(name, suite)
    for name in config.backends:
        fusion = [n for n, suite in config.suites_on(name).items() if suite.kind == "fusion"]
        if len(fusion) > 1:
            text = f"{fusion[0]} is already the fusion suite of {name}. Give it another backend."
            raise Problem(("suites", fusion[1]), text)


def _check_names(place: tuple[str, ...], names: Iterable[str]) -> None:
    for name in names:
        if not _NAME.fullmatch(name):
            text = "a name has up to 64 letters, digits, dots, dashes and underscores. Rename it."
            raise Problem((*place, name), text)


def _check_known(place: tuple[str, ...], name: str, known: Collection[str]) -> None:
    if name not in known:
        raise Problem(place, f"{name} is not defined. {suggestion(name, known)}")


def _check_build(name: str, build: Build) -> None:
    if (build.cmake is None) == (build.command is None):
        raise Problem(("builds", name), "give either `cmake` (a list of flags) or `command`.")


def _check_fusion(name: str, suite: FusionSuite) -> None:
    place = ("suites", name, "models")
    _check_names(place, suite.models)
    if suite.models and suite.engine == "llama.cpp":
        raise Problem(place, "llama.cpp writes its own models. Narrow them with `only`.")
    for model_name, model in suite.models.items():
        if model.file and (model.architecture or model.options):
            text = "a model from a `file` takes no `architecture` or `options`. Remove them."
            raise Problem((*place, model_name), text)
        try:
            if not model.file:
                check_options(model.architecture or model_name, model.options)
        except UserError as error:
            raise Problem((*place, model_name), str(error)) from None
