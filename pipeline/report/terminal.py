"""Scores for a terminal: a summary of each model, then its horizons and its worst sensors.

Everything fits 80 columns, and the length does not grow with the sensors or the horizons.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from pipeline.core.clock import format_duration
from pipeline.core.text import printable
from pipeline.engine import EVENT_COUNTS, EVENT_HELP, SCORES, Report, Table
from pipeline.settings import Settings

_SCORES = {score.name: score for score in SCORES}
HEADINGS = {name: _SCORES[name].label for name in ("pairs", "mae", "bias", "rmse", "accuracy", "r2", "skill")}
_INTERVAL_HEADINGS = {
    name: _SCORES[name].label for name in ("pinball", "coverage", "nominal_coverage", "width", "crossed")
}
EVENT_HEADINGS = {name: name.replace("_", " ") for name in EVENT_HELP}
NOTHING_DUE = "No forecast is due."


def render_reports(
    reports: Sequence[Report], settings: Settings, *, horizons: int = 12, sensors: int = 10
) -> RenderableType:
    """At most this many horizons and sensors are listed for each model and variable; 0 leaves them out."""
    if not reports:
        return Text(NOTHING_DUE)
    parts: list[RenderableType] = []
    for report in reports:
        parts += _summary(report, settings)
        for row, (name, variable) in enumerate(settings.variables.items()):
            if report.fleet.scores["pairs"][row, 0]:
                title = f"{name} ({variable.unit})"
                parts += _by_horizon(report, row, title, horizons) if horizons else ()
                parts += _by_sensor(report, row, title, sensors) if sensors else ()
    return Group(*parts)


def format_score(name: str, value: float) -> str:
    """
    >>> [format_score(*pair) for pair in (("bias", 0.254), ("mae", 1e38), ("accuracy", 0.5), ("r2", np.nan))]
    ['+0.25', '1e+38', '50.0%', '-']
    """
    if np.isnan(value):
        return "-"
    score = _SCORES[name]
    if score.is_count:
        return f"{int(value):,}"
    if score.style == "percent":
        return f"{value:.{score.digits}%}"
    sign = "+" if score.style == "signed" else ""
    if abs(value) < 1000:
        return f"{value:{sign}z.{score.digits}f}"
    return f"{value:{sign}.{0 if abs(value) >= 1e5 else 1}e}"


def _summary(report: Report, settings: Settings) -> Iterator[RenderableType]:
    fleet = report.fleet
    count = sum(len(table) for table in report.by_sensor)
    facts = (
        f"window {report.window}, step {format_duration(report.step)}, {count:,} sensor{'s' * (count > 1)}"
    )
    yield Text.assemble((printable(report.model), "bold cyan"), f"  {facts}")
    grid = new_grid("mean of horizons", [], HEADINGS)
    notes = []
    for row, (name, variable) in enumerate(settings.variables.items()):
        score = {key: float(values[row, 0]) for key, values in fleet.scores.items()}
        if not score["due"]:
            continue
        grid.add_row(Text(name), *score_cells(fleet, row, 0, HEADINGS))
        note = [f"{score['pairs'] * 1000 // score['due'] / 10:g}% paired"]
        note += [f"{int(score[key]):,} {_SCORES[key].label}" for key in ("nonfinite", "late") if score[key]]
        if score["pairs"]:
            note.append(f"accuracy within {variable.threshold:g} {variable.unit}")
        if not np.isnan(score["skill"]):
            first, last = score["first_skilful_horizon"], score["last_skilful_horizon"]
            note.append("no skill" if np.isnan(first) else f"skill from step {first:.0f} to {last:.0f}")
        notes.append(Text(f"{name}: {'; '.join(note)}", "dim"))
    yield Group(grid, *notes, Text())
    if events := [name for name, event in fleet.events.items() if fleet.scores["due"][event.variable, 0]]:
        grid = new_grid("event", [], EVENT_HEADINGS)
        for name in events:
            grid.add_row(Text(name), *event_cells(fleet, name))
        yield Group(grid, Text())


def _by_horizon(report: Report, row: int, title: str, most: int) -> Iterator[RenderableType]:
    table = report.fleet_by_horizon
    assert table.horizon is not None
    due = np.flatnonzero(table.scores["due"][row])
    shown = due[_spread(len(due), most)].tolist()
    which = "by horizon" if len(shown) == len(due) else f"at {len(shown)} of {len(due):,} horizons"
    has_intervals = "pinball" in table.scores and not np.isnan(table.scores["pinball"][row]).all()
    views = [("", HEADINGS), ("intervals of ", _INTERVAL_HEADINGS)]
    for prefix, headings in views[: 1 + has_intervals]:
        grid = new_grid("step", ["lead"], headings)
        for column in shown:
            horizon = int(table.horizon[column])
            lead = format_duration(horizon * report.step)
            grid.add_row(str(horizon), lead, *score_cells(table, row, column, headings))
        yield from (Text(f"{prefix}{title} {which}", "bold"), grid, Text())


def _by_sensor(report: Report, row: int, title: str, most: int) -> Iterator[RenderableType]:
    scored = [
        (-np.nan_to_num(table.scores["mae"][row, column], nan=-1), name, table, column)
        for table in report.by_sensor
        if table.sensor
        for column, name in enumerate(table.sensor.tolist())
        if table.scores["due"][row, column]
    ]
    if len(scored) > 1:
        grid = new_grid("sensor", [], HEADINGS)
        for _, name, table, column in sorted(scored, key=lambda entry: entry[:2])[:most]:
            grid.add_row(Text(printable(name)), *score_cells(table, row, column, HEADINGS))
        which = (
            "by sensor, worst first"
            if len(scored) <= most
            else f"at the worst {most} of {len(scored):,} sensors"
        )
        yield from (Text(f"{title} {which}", "bold"), grid, Text())


def _spread(count: int, most: int) -> list[int]:
    """Up to `most` indexes out of `count`, closer together at the start, where errors change fastest.

    >>> _spread(240, 8), _spread(3, 8)
    ([0, 1, 7, 21, 47, 89, 152, 239], [0, 1, 2])
    """
    places = np.arange(min(count, most))
    extra = (count - len(places)) * (places / max(len(places) - 1, 1)) ** 3
    return list((places + extra.astype(int)).tolist())


def new_grid(first: str, others: Sequence[str], headings: dict[str, str]) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="")
    grid.add_column(first, overflow="fold")
    for heading in (*others, *headings.values()):
        grid.add_column(heading, justify="right", no_wrap=True)
    return grid


def score_cells(table: Table, row: int, column: int, headings: dict[str, str]) -> list[Text]:
    values = {name: float(table.scores[name][row, column]) for name in headings}
    return [
        Text(format_score(name, value), "yellow" if name == "skill" and value < 0 else "")
        for name, value in values.items()
    ]


def event_cells(summary: Table, event: str) -> list[str]:
    return [
        format_score("pairs" if name in EVENT_COUNTS else "accuracy", float(values[0]))
        for name, values in summary.events[event].scores.items()
    ]
