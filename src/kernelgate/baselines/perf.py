"""`<BACKEND>.perf.csv`, with TensorRT-LLM's columns. An edit changes the value and nothing else."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.baselines.document import Document, Proposal
from kernelgate.delimited import Table
from kernelgate.records import Limit

COLUMNS = [
    *("network_name", "perf_case_name", "test_name", "threshold", "absolute_threshold"),
    *("metric_type", "perf_metric"),
]
_NEEDED = {"perf_case_name", "perf_metric"}


@dataclass
class PerfBaseline:
    document: Document
    table: Table
    # Each row, and the lines that it stands on.
    limits: dict[Limit, range]

    @classmethod
    def parse(cls, document: Document) -> "PerfBaseline":
        table = document.table(COLUMNS, _NEEDED)
        limits, seen = {}, dict[tuple[str, ...], int]()
        for span, cells in table.records():
            limit = _limit(table, span.start, cells)
            first = seen.setdefault((*limit[:2], *limit[5:]), span.start)
            if first != span.start:
                raise table.problem(span.start, f"this row is also on line {first + 1}. Keep one")
            limits[limit] = span
        return cls(document, table, limits)

    def updated(
        self, values: Mapping[Limit, float], new: Sequence[Limit], gone: Collection[Limit] = ()
    ) -> Proposal:
        table, column = self.table, self.table.columns.index("perf_metric")
        cell = re.compile(
            rf'(?:^|(?<=[{table.separator}])) *(?:"(?:[^"]|"")*")?[^{table.separator}]*'
        )
        replace: dict[int, str | None] = {i: None for limit in gone for i in self.limits[limit]}
        for limit, value in values.items():
            span = self.limits[limit]
            text = "\n".join(table.lines[span.start : span.stop])
            old = list(cell.finditer(text))[column]
            number = _number(value).replace(".", ",") if "," in old[0] else _number(value)
            new_cell = re.sub(r'[^\s"]+', number, old[0], count=1) if old[0].strip('" ') else number
            edited = text[: old.start()] + new_cell + text[old.end() :]
            replace |= zip(span, edited.split("\n"), strict=True)
        added = [] if table.header_line >= 0 else [",".join(COLUMNS)]
        added += map(self._line, new)
        return self.document.edited(replace, {len(self.document.lines): added})

    def _line(self, limit: Limit) -> str:
        relative = "" if limit.relative is None else _number(limit.relative)
        numbers = (relative, _number(limit.absolute), limit.metric, _number(limit.value))
        cells = dict(zip(COLUMNS, (limit.network, limit.case, "", *numbers), strict=True))
        cells["device_subtype"] = limit.subtype
        return self.table.format([cells.get(column, "") for column in self.table.columns])


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _limit(table: Table, line: int, cells: dict[str, str]) -> Limit:
    value = table.number(line, "perf_metric", cells["perf_metric"])
    relative = table.number(line, "threshold", cells.get("threshold", ""))
    absolute = table.number(line, "absolute_threshold", cells.get("absolute_threshold", ""))
    if not cells["perf_case_name"]:
        raise table.problem(line, "perf_case_name is empty. Name the case")
    if math.isinf(relative or 0) or math.isinf(absolute or 0):
        raise table.problem(line, "a threshold must be finite. Delete the row to stop gating it")
    return Limit(
        cells["perf_case_name"],
        cells.get("metric_type") or "perf_metric",
        math.nan if value is None else value,
        None if relative is None or math.isnan(relative) else relative,
        0 if absolute is None or math.isnan(absolute) else absolute,
        cells.get("network_name", ""),
        cells.get("device_subtype", ""),
    )
