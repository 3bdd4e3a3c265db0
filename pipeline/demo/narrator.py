"""Follows the replay in the terminal. Every figure and alarm that it shows comes from the monitor.

News scrolls. On a terminal a board stays below it; elsewhere the board is printed after each piece of news.
"""

from collections.abc import Iterator, Sequence
from typing import Self

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pipeline.core.clock import Duration, format_time, wall_time
from pipeline.core.text import printable
from pipeline.demo.forecasters import SIZES
from pipeline.demo.story import Story
from pipeline.demo.weather import CREDIT
from pipeline.engine import Engine, Report
from pipeline.report.terminal import format_score
from pipeline.service.monitor import Monitor

_HORIZONS = (1, 2, 3, 6, 12)
_HEADINGS = {"mae": "MAE", "bias": "bias", "accuracy": "accuracy"}


class Narrator:
    def __init__(self, monitor: Monitor, story: Story, url: str, hours_a_second: float) -> None:
        self._monitor, self._story, self._url = monitor, story, url
        self._pace = f"{hours_a_second:g} hours a second"
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False)
        self._degraded = self._find_degraded()

    def __enter__(self) -> Self:
        self._console.print(f"{CREDIT} Keep watching: in a minute, one forecaster gets a bad release.")
        if self._console.is_interactive:
            self._live.start()
        self._show_board(is_news=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def tell(self, hour: int) -> None:
        news = list(self._news(hour))
        for text, style in news:
            self._console.print(
                Text.assemble((_clock(self._story.time_of(hour)), "dim"), "  ", (text, style))
            )
        self._show_board(is_news=bool(news) or hour % 168 == 0)

    def _news(self, hour: int) -> Iterator[tuple[str, str]]:
        yield from ((release.news, "bold") for release in self._story.releases if release.hour == hour)
        before, self._degraded = self._degraded, self._find_degraded()
        for model, series in self._degraded.items():
            if series and not before[model]:
                yield f"Alarm: {model} is degraded ({printable(series[0])}).", "bold red"
            elif before[model] and not series:
                yield f"Recovered: {model} is back to normal.", "bold green"
        if self._pace != "real time" and hour == self._story.hour_at(wall_time()):
            self._pace = "real time"
            yield "The replay has reached the present, and goes on with a reading each hour.", "bold"

    def _reports(self, window: Duration) -> tuple[int, list[Report]]:
        def job(engine: Engine, now: int) -> tuple[int, list[Report]]:
            return now, engine.reports(now, [window], SIZES)

        return self._monitor.engine.ask(job).result()

    def _find_degraded(self) -> dict[str, list[str]]:
        thread = self._monitor.engine
        findings = thread.ask(lambda _, now: thread.analyst.findings(now)).result()
        alarms = [alarm for alarm in findings.alarms if alarm.degraded] if findings else []
        return {
            model: [f"{alarm.variable} at {alarm.sensor}" for alarm in alarms if alarm.model == model]
            for model in SIZES
        }

    def _show_board(self, *, is_news: bool) -> None:
        if self._console.is_interactive:
            self._live.update(self._board(), refresh=True)
        elif is_news:
            self._console.print(self._board(), "")

    def _board(self) -> RenderableType:
        settings = self._monitor.settings
        now, reports = self._reports(settings.windows[0])
        title = f"temperature (celsius), the {settings.windows[0].text} up to {_clock(now)} UTC"
        places = {
            "page": f"{self._url}/",
            "metrics": f"{self._url}/metrics",
            "JSON": f"{self._url}/api/scores",
            "broker": settings.mqtt.address,
        }
        return Group(
            Text.assemble("\n", (title, "bold"), (f"  {self._pace}", "dim")),
            self._scores(reports),
            Text(),
            *(Text.assemble((f"{name:8}", "dim"), url) for name, url in places.items()),
            Text("Ctrl-C stops the demo and deletes its data.", "dim"),
        )

    def _scores(self, reports: Sequence[Report]) -> Table:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="")
        grid.add_column("\nlead", justify="right")
        for report in reports:
            state = ("degraded", "bold red") if self._degraded[report.model] else ("healthy", "green")
            tops = [Text(report.model, "bold cyan"), Text(*state), Text()]
            for top, heading, width in zip(tops, _HEADINGS.values(), (10, 8, 8), strict=True):
                grid.add_column(Text.assemble(top, f"\n{heading}"), justify="right", min_width=width)
        for horizon in _HORIZONS:
            cells = (_cell(report, name, horizon) for report in reports for name in _HEADINGS)
            grid.add_row(f"{horizon}h", *cells)
        return grid


def _cell(report: Report, name: str, horizon: int) -> str:
    """A horizon is missing if someone else's reading has moved the clock past the replay."""
    table = report.fleet_by_horizon
    found = table.scores[name][0, table.horizon == horizon]
    return format_score(name, found[0]) if len(found) else "-"


def _clock(time: int) -> str:
    return format_time(time)[:16].replace("T", " ")
