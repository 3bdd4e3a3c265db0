"""Slices, and deployments beside one another, for a terminal: a line for each."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from pipeline.core.text import printable
from pipeline.engine import Report, Table
from pipeline.report.rows import Row
from pipeline.report.terminal import (
    EVENT_HEADINGS,
    HEADINGS,
    NOTHING_DUE,
    event_cells,
    format_score,
    new_grid,
    score_cells,
)
from pipeline.settings import Settings


class SliceTable:
    """Collects a line for each slice. It keeps only each report's fleet summary, to save memory."""

    def __init__(self, by: str, settings: Settings) -> None:
        self._by, self._settings = by, settings
        self._summaries: dict[str, dict[str, Table]] = {}

    def add(self, report: Report) -> None:
        label = "(none)" if report.slice is None else printable(str(report.slice))
        self._summaries.setdefault(report.model, {})[label] = report.fleet

    def render(self, zone: str) -> RenderableType:
        parts: list[RenderableType] = []
        for model, summaries in self._summaries.items():
            facts = f"by {self._by}" + f" in {zone}" * (self._by != "version")
            parts.append(Text.assemble((printable(model), "bold cyan"), f"  {facts}, mean of horizons"))
            for row, (name, variable) in enumerate(self._settings.variables.items()):
                if due := {label: table for label, table in summaries.items() if table.scores["due"][row, 0]}:
                    parts += self._variable(f"{name} ({variable.unit})", row, due)
        return Group(*parts) if parts else Text(NOTHING_DUE)

    def _variable(self, title: str, row: int, summaries: dict[str, Table]) -> Iterator[RenderableType]:
        grid = new_grid(self._by, ["due"], HEADINGS)
        for label, table in summaries.items():
            due = format_score("due", table.scores["due"][row, 0])
            grid.add_row(Text(label), due, *score_cells(table, row, 0, HEADINGS))
        yield from (Text(title, "bold"), grid, Text())
        for name, event in next(iter(summaries.values())).events.items():
            if event.variable == row:
                grid = new_grid(self._by, [], EVENT_HEADINGS)
                for label, table in summaries.items():
                    grid.add_row(Text(label), *event_cells(table, name))
                yield from (Text(name, "bold"), grid, Text())


def render_deployments(rows: Sequence[Row]) -> RenderableType:
    """Takes `deployment_rows`."""
    parts: list[RenderableType] = []
    series: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        series.setdefault((row["model"], row["variable"]), []).append(row)
    for (model, variable), own in series.items():
        headings = {"mae": "MAE", "mae_change": "change", "skill": "skill", "skill_change": "change"}
        grid = new_grid("version", ["first issue", "last issue"], headings)
        for row in own:
            times = (row[key][:16].replace("T", " ") for key in ("first_issued", "last_issued"))
            # A change is written like a bias, with its sign.
            figures = (
                format_score("bias" if "change" in key else key, np.nan if row[key] is None else row[key])
                for key in headings
            )
            grid.add_row(Text(printable(row["version"])), *times, *figures)
        title = f"deployments of {printable(model)}, {variable} (times in UTC)"
        parts += [Text(title, "bold"), grid, Text()]
    if parts:
        parts.append(Text("A change is from the line above. Skill allows for different weather.\n", "dim"))
    return Group(*parts)
