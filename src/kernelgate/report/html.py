"""The report as one HTML file that needs no network."""

from pathlib import Path

import jinja2

from kernelgate.report.summary import Summary, plain, quantity, title


def render(summary: Summary) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True
    )
    templates.globals.update(title=title, quantity=quantity)
    patches = [Path(patch.path).read_text(errors="replace") for patch in summary.context.patches]
    return plain(templates.get_template("report.html").render(summary=summary, patches=patches))
