import sys
from pathlib import Path
from typing import Any

import click

from pipeline.cli import file_options, options
from pipeline.core.clock import END, Duration, format_time


def _window(_context: click.Context, _option: click.Parameter, text: str) -> Duration | None:
    try:
        window = None if text == "all" else Duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if window == 0:
        raise click.BadParameter("must be longer than 0")
    return window


@click.command(cls=file_options.FilesCommand, epilog=file_options.READ_OPTIONS_HELP)
@file_options.files(required=True)
@options.config
@click.option(
    "--window",
    default="all",
    callback=_window,
    metavar="D",
    help="Score only this long, such as 7d, up to the newest reading.  [default: all]",
)
@click.option(
    "--format",
    "output",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="A summary to read, or every score.  [default: table]",
)
@click.option("--alarms", is_flag=True, help="Also tell when errors rose well above their own past.")
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write the built-in page as one file.",
)
@file_options.read_options
def evaluate(
    readings: tuple[Path, ...],
    forecasts: tuple[Path, ...],
    config: Path | None,
    window: Duration | None,
    output: str,
    flags: dict[str, tuple[str, ...]],
    alarms: bool,
    html: Path | None,
) -> None:
    """Score the forecasts in files against the readings in files."""

    import msgspec
    from rich.console import Console

    from pipeline.engine import Engine
    from pipeline.files.load import load_files
    from pipeline.files.progress import tell
    from pipeline.files.remarks import for_files, remark_on
    from pipeline.insight import Findings, Insights
    from pipeline.report.csv_text import ScoreWriter
    from pipeline.report.insight_rows import insight_document
    from pipeline.report.insight_terminal import render_findings
    from pipeline.report.rows import Rows
    from pipeline.report.terminal import render_reports
    from pipeline.settings import load_settings
    from pipeline.web.page.report_file import check_target, write_page

    if alarms and output == "csv":
        raise click.UsageError("--alarms needs --format table or json")
    engine = Engine(load_settings(config))
    check_target(html, [*readings, *forecasts, config])
    remarks = load_files(engine, readings, forecasts, flags)
    newest = engine.newest_reading
    assert newest is not None
    # Without a window, the points past the last reading are due too.
    now = END if window is None else newest
    reports = engine.reports(now, [window])
    insights = Insights(engine)
    diagnoses = [for_files(diagnosis) for diagnosis in insights.diagnoses(newest)]
    remark_on(engine, reports, diagnoses)
    if output != "table":
        for diagnosis in diagnoses:
            tell(diagnosis.message)

    def findings(alarms: bool) -> Findings:
        return insights.findings(newest, [window], alarms=alarms, diagnoses=diagnoses)

    if html:
        write_page(html, engine, findings(alarms=True), window, remarks)

    if output == "json":
        document: dict[str, Any] = {
            "now": format_time(newest),
            "scores": list(Rows(reports, engine.variables)),
        }
        document |= insight_document(findings(alarms), alarms)
        click.echo(msgspec.json.encode(document))
    elif output == "csv":
        ScoreWriter(sys.stdout.buffer, None, engine.settings.events).write(Rows(reports, engine.variables))
    else:
        console = Console()
        console.print(render_reports(reports, engine.settings))
        console.print(render_findings(findings(alarms), alarms))
