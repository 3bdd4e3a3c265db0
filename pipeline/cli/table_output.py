"""The output of `evaluate` and `report` as tables for a terminal."""

from collections.abc import Sequence
from dataclasses import replace

from rich.console import Console, RenderableType

from pipeline.engine import Report
from pipeline.insight import Findings
from pipeline.report.insight_terminal import render_findings
from pipeline.report.query import ScoreQuery
from pipeline.report.rows import Row
from pipeline.report.terminal import render_reports
from pipeline.report.terminal_slices import SliceTable, render_deployments
from pipeline.settings import Settings


class TableOutput:
    def __init__(self, query: ScoreQuery, settings: Settings, period: str) -> None:
        """`period` is as the user wrote it; empty if there is none."""
        self._zone, self._settings, self._period = str(query.zone), settings, period
        self._slices = SliceTable(query.by, settings) if query.by else None
        self._reports: list[Report] = []
        self._tables: list[RenderableType] = []

    def add(self, report: Report) -> None:
        if self._slices:
            self._slices.add(report)
        else:
            self._reports.append(replace(report, window=self._period or report.window))

    def complete(self, deployments: Sequence[Row], findings: Findings, alarms: bool) -> None:
        if self._slices:
            scores = self._slices.render(self._zone)
        else:
            scores = render_reports(self._reports, self._settings)
        self._tables = [scores, render_deployments(deployments), render_findings(findings, alarms)]

    def print(self) -> None:
        console = Console()
        for table in self._tables:
            console.print(table)
