"""The report as one HTML file that needs no network. Python shapes the data; report.js draws it."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import jinja2

from kernelgate.report.grouping import grouped
from kernelgate.report.page import sections
from kernelgate.report.summary import Summary, one_line, plain, short_title

_TEMPLATES = Path(__file__).parents[1] / "templates"
_HEADLINES = 5
_PATCH_CHARACTERS = 200_000
_FIGURE_BYTES = 2_000_000


def render(summary: Summary) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.globals.update(short_title=short_title, one_line=one_line)
    data = {
        **sections.findings(summary),
        "changes": sections.changes(summary),
        "trends": sections.trends(summary),
        "rooflines": sections.rooflines(summary),
    }
    headlines = grouped(summary.failing) or summary.notable
    page = templates.get_template("report.html.j2").render(
        summary=summary,
        data=data,
        data_json=sections.embedded(data),
        headlines=headlines[:_HEADLINES],
        more_headlines=max(0, len(headlines) - _HEADLINES),
        matrices=sections.matrices(summary),
        figures=_figures(summary),
        patches=[(patch, _patch_lines(Path(patch.path))) for patch in summary.context.patches],
        provenance=sections.provenance(summary),
        style=(_TEMPLATES / "report.css").read_text(encoding="utf-8"),
        script=(_TEMPLATES / "report.js").read_text(encoding="utf-8"),
    )
    return plain(page)


def _patch_lines(path: Path) -> list[str]:
    text = path.read_bytes().decode(errors="replace")
    cut = ["(cut here; the file has it all)"] if len(text) > _PATCH_CHARACTERS else []
    return text[:_PATCH_CHARACTERS].splitlines() + cut


def _figures(summary: Summary) -> list[dict[str, Any]]:
    """As images, so that a script in someone's SVG does not run."""
    shown, room = [], _FIGURE_BYTES
    for figure in summary.figures:
        entry = {"title": figure.title, "problem": figure.problem, "source": ""}
        if figure.path and figure.path.stat().st_size > room:
            entry["problem"] = f"Too large for this page. See {figure.path}."
        elif figure.path:
            content = figure.path.read_bytes()
            room -= len(content)
            kind = mimetypes.guess_type(figure.path)[0]
            entry["source"] = f"data:{kind};base64,{base64.b64encode(content).decode()}"
        shown.append(entry)
    return shown
