"""The command line. Each command imports what it needs when it runs, so that all start quickly."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from kernelgate.errors import UserError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    help="A regression gate for compute kernels. The gate itself is `snakemake check`.\n\n"
    "Exit status: 0 passed, 1 the gate failed, 2 bad usage or unreadable input.",
)

KERNEL = "A name, a glob, or path/file.py::name."
ConfigFile = Annotated[Path | None, typer.Option(help="In place of config/config.yaml.")]
DeviceName = Annotated[str | None, typer.Option(help="The config's first by default.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON array and nothing else.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    profile: Annotated[
        list[str] | None, typer.Option(help="Also write this profile: slurm or cluster.")
    ] = None,
) -> None:
    """Write a starter project. Existing files are left as they are."""
    from kernelgate.cli.init import write_starter

    write_starter(folder, profile or [])


@app.command("list")
def list_cases(configfile: ConfigFile = None) -> None:
    """Every case, with the command that runs it."""
    from kernelgate.cli.listing import print_cases

    raise typer.Exit(print_cases(configfile))


@app.command()
def run(
    kernel: Annotated[str, typer.Argument(help=KERNEL)],
    scale: Annotated[float, typer.Argument(help="About this many seconds a case.")] = 1,
    library: Annotated[
        Path | None, typer.Option(help="Run the function from this library or object file.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="REV|FILE", help="Judge its speed against a git revision or a library."
        ),
    ] = None,
    json: Json = False,
    device: DeviceName = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The first of the seeds.")] = None,
    calls: Annotated[int, typer.Option(min=0, help="Make at least this many calls.")] = 0,
    timeout: Annotated[float | None, typer.Option(help="Seconds until a call has hung.")] = None,
    configfile: ConfigFile = None,
) -> None:
    """Time a kernel and validate every call. Always measures afresh."""
    from kernelgate.cli.project import Request
    from kernelgate.cli.run import Options, run_kernels

    request = Request([kernel], configfile, device, seed, timeout, scale)
    raise typer.Exit(run_kernels(request, Options(library, against, calls), json))


@app.command()
def export(
    kernels: Annotated[list[str], typer.Argument(metavar="KERNEL...", help=KERNEL)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="EXE")],
    device: DeviceName = None,
    configfile: ConfigFile = None,
) -> None:
    """Build one executable that holds the kernels, their data and the validator."""
    from kernelgate.cli.export import export_kernels
    from kernelgate.cli.project import Request

    export_kernels(Request(kernels, configfile, device), output)


@app.command()
def read(
    file: Annotated[Path, typer.Argument(help="A benchmark's output, or a folder of row files.")],
    json: Json = False,
    format: Annotated[str | None, typer.Option(help="Told from the content by default.")] = None,
) -> None:
    """Show the measurements in a file. Needs no project."""
    from kernelgate.cli.reading import print_file

    print_file(file, json, format)


@app.command()
def compare(
    files: Annotated[list[Path], typer.Argument(metavar="BASE... CURRENT")],
    expression: Annotated[
        str | None, typer.Option(help="What must hold of v, v_mean and v_stddev.")
    ] = None,
    patch: Annotated[Path | None, typer.Option(help="Write a patch that updates BASE.")] = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="The tolerance, where BASE has none of its own.")
    ] = 0.05,
    report_only: Annotated[
        bool, typer.Option("--report-only", help="Exit 0 whatever moved.")
    ] = False,
    json: Json = False,
) -> None:
    """Judge the last file against the others. Needs no project."""
    from kernelgate.cli.compare import Options, compare_files

    options = Options(expression, patch, threshold, report_only, json)
    raise typer.Exit(compare_files(files[:-1], files[-1], options))


@app.command("import-history")
def import_history(
    folder: Annotated[
        Path, typer.Argument(help="Reports with a date such as 2020_03_16 in their names.")
    ],
    suite: Annotated[str, typer.Option(help="The command suite that now produces them.")],
    configfile: ConfigFile = None,
) -> None:
    """Add a folder of dated reports to the history store."""
    from kernelgate.cli import reading

    reading.import_history(folder, suite, configfile)


@app.command()
def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="RESULTS...", help="results/ folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("merged"),
) -> None:
    """Join the results of several machines into one report, one patch and one verdict."""
    from kernelgate.cli.merge import merge_results

    raise typer.Exit(merge_results(folders, output))


@app.command()
def plot(
    summary: Annotated[Path, typer.Argument()] = Path("results/summary.csv"),
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")] = Path("results/plots"),
    configfile: ConfigFile = None,
) -> None:
    """Draw the config's plots from a summary.csv."""
    from kernelgate.cli.plot import draw

    raise typer.Exit(draw(summary, output, configfile))


@app.command()
def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep what was used this recently.")] = 30,
) -> None:
    """Delete cached measurements and builds that no recent run has used."""
    from kernelgate.cli.project import enter_project
    from kernelgate.pipeline import cache

    enter_project(None)
    files, size = cache.prune(days)
    print(f"Deleted {files:,} files, {size / 1e6:.1f} MB.")


def main() -> None:
    # References are small; starting a pool of BLAS threads costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except UserError as error:
        print(f"kernelgate: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"kernelgate: {error.filename}: {error.strerror}. Check the path.", file=sys.stderr)
        sys.exit(2)
