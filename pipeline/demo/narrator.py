"""Follows the replay in the terminal. Every figure and alarm that it shows comes from the monitor.

News scrolls. On a terminal a board stays below it; elsewhere the board is printed after each piece of news.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pipeline.core.clock import format_time, wall_time
from pipeline.core.text import printable
from pipeline.core.work import Work
from pipeline.demo.forecasters import SIZES
from pipeline.demo.story import Story
from pipeline.demo.weather import CREDIT, VARIABLES
from pipeline.engine import Engine, Report
from pipeline.insight import WORDING, Episode, Status, assess
from pipeline.report.query import ScoredDeployment, ScoreQuery
from pipeline.report.terminal import format_score
from pipeline.report.terminal_slices import render_deployments
from pipeline.report.versions import deployment_rows, score_deployments
from pipeline.service.monitor import Monitor

_HORIZONS = (1, 2, 3, 6, 12)
_HEADINGS = {"mae": "MAE", "bias": "bias", "accuracy": "accuracy"}
_STYLES = {"bad": "bold red", "warn": "yellow", "idle": "dim", "good": "green"}


class _News(NamedTuple):
    text: str
    style: str
    detail: RenderableType | None = None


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
        if not self._console.is_interactive:
            self._console.print(self._addresses())
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def tell(self, hour: int) -> None:
        news = list(self._news(hour))
        for text, style, detail in news:
            time = _clock(self._story.time_of(hour))
            self._console.print(Text.assemble((time, "dim"), "  ", (text, style)))
            if detail:
                self._console.print(detail)
        self._show_board(is_news=bool(news) or hour % 168 == 0)

    def _news(self, hour: int) -> Iterator[_News]:
        yield from (_News(release.news, "bold") for release in self._story.releases if release.hour == hour)
        before, self._degraded = self._degraded, self._find_degraded()
        for model, episodes in self._degraded.items():
            if episodes and not before[model]:
                first = episodes[0]
                alarm = f"Alarm: {model} is degraded ({first.variable} at {printable(first.sensor)})."
                yield _News(alarm, "bold red", Text(printable(first.explanation)))
            elif before[model] and not episodes:
                yield _News(
                    f"Recovered: {model} is back to normal.",
                    "bold green",
                    self._versions(model, before[model]),
                )
        if self._pace != "real time" and hour == self._story.hour_at(wall_time()):
            self._pace = "real time"
            yield _News("The replay has reached the present, and goes on with a reading each hour.", "bold")

    def _present(self) -> tuple[int, list[Report], Status]:
        thread = self._monitor.engine

        def job(engine: Engine, now: int) -> Work[tuple[int, list[Report], Status]]:
            findings = yield from thread.analyst.findings(now)
            reports = engine.reports(now, engine.settings.windows[:1], SIZES)
            return now, reports, assess(engine, now, findings)

        return thread.ask(job).result()

    def _find_degraded(self) -> dict[str, list[Episode]]:
        """Each model's episodes that are not over."""
        thread = self._monitor.engine
        findings = thread.ask(lambda _, now: thread.analyst.findings(now)).result()
        ongoing = [episode for episode in findings.episodes if episode.end is None] if findings else []
        return {model: [episode for episode in ongoing if episode.model == model] for model in SIZES}

    def _versions(self, model: str, episodes: Sequence[Episode]) -> RenderableType | None:
        """The model's deployments side by side, if one of them came just before an episode."""
        if not any(episode.version for episode in episodes):
            return None

        def job(engine: Engine, now: int) -> Work[list[ScoredDeployment]]:
            return score_deployments(engine, ScoreQuery(end=now, models=[model]))

        rows = deployment_rows(self._monitor.engine.ask(job).result(), VARIABLES)
        return Group(Text(), render_deployments([row for row in rows if row["variable"] == VARIABLES[0]]))

    def _show_board(self, *, is_news: bool) -> None:
        if self._console.is_interactive:
            self._live.update(Group(self._board(), self._addresses()), refresh=True)
        elif is_news:
            self._console.print(self._board())

    def _board(self) -> RenderableType:
        settings = self._monitor.settings
        now, reports, status = self._present()
        title = f"temperature (celsius), the {settings.windows[0].text} up to {_clock(now)} UTC"
        states = {name: WORDING[status.models[name].state] for name in sorted(SIZES)}
        return Group(
            Text.assemble("\n", (title, "bold"), (f"  {self._pace}", "dim")),
            self._scores(reports),
            Text("   ").join(
                Text.assemble(f"{name}: ", (state.label.lower(), _STYLES[state.tone]))
                for name, state in states.items()
            ),
            Text(),
        )

    def _addresses(self) -> RenderableType:
        places = {
            "page": f"{self._url}/",
            "metrics": f"{self._url}/metrics",
            "JSON": f"{self._url}/api/scores",
            "broker": self._monitor.settings.mqtt.address,
        }
        return Group(
            *(Text.assemble((f"{name:8}", "dim"), url) for name, url in places.items()),
            Text("Ctrl-C stops the demo and deletes its data.", "dim"),
        )

    def _scores(self, reports: Sequence[Report]) -> Table:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="")
        grid.add_column("\nlead", justify="right")
        for report in reports:
            tops = [Text(report.model, "bold cyan"), Text(), Text()]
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
