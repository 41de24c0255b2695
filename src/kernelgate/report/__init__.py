"""Reports. They read findings and the measurements behind them, and nothing else."""

from pathlib import Path

from kernelgate import layout
from kernelgate.files import write_atomic
from kernelgate.report.summary import Summary


def write_reports(summary: Summary, folder: Path) -> None:
    from kernelgate.report import html, junit, markdown, table

    write_atomic(folder / layout.HTML.name, html.render(summary))
    write_atomic(folder / layout.MARKDOWN.name, markdown.render(summary))
    write_atomic(folder / layout.JUNIT.name, junit.render(summary))
    write_atomic(folder / layout.SUMMARY.name, table.render(summary))
