"""`kernelgate init`."""

import shlex
from pathlib import Path

from kernelgate import layout
from kernelgate.errors import UserError
from kernelgate.files import write_atomic

_STARTER = layout.PACKAGE / "starter"


def write_starter(folder: Path) -> None:
    files = {
        "Snakefile": _STARTER / "Snakefile",
        "config/config.yaml": _STARTER / "config.yaml",
        "profiles/default/config.yaml": layout.bundled("profiles") / "default/config.yaml",
    }
    if not (folder / "config/config.yaml").exists():
        files |= {
            f"kernels/{name}": _STARTER / "kernels" / name for name in ("saxpy.c", "saxpy.py")
        }
    for name in ("Snakefile", "config/config.yaml"):
        if _belongs_to_another_tool(folder / name):
            raise UserError(
                f"{folder / name} exists and is not kernelgate's. Nothing was written. "
                "Use a folder of its own: kernelgate init gate"
            )
    for name, source in files.items():
        kept = (folder / name).exists()
        if not kept:
            write_atomic(folder / name, source.read_bytes())
        print(f"{'kept ' if kept else 'wrote'} {folder / name}")
    change = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    print(f"Next: {change}snakemake check")


def _belongs_to_another_tool(path: Path) -> bool:
    return path.exists() and not any(
        word in path.read_bytes() for word in (b"kernelgate", b"suites")
    )
