"""Options that choose from the history, and those that say how `evaluate` and `report` answer."""

from collections.abc import Callable
from pathlib import Path

import click

from pipeline.cli.file_options import Function
from pipeline.core.clock import Duration


def _window(_context: click.Context, _option: click.Parameter, text: str) -> Duration | None:
    try:
        window = None if text == "all" else Duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if window == 0:
        raise click.BadParameter("must be longer than 0")
    return window


def _together(*options: Callable[[Function], Function]) -> Callable[[Function], Function]:
    def add(command: Function) -> Function:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def period(command: Function) -> Function:
    return _together(
        click.option(
            "--from", "start", metavar="TIME", help="The first time, as in 2027-01-02 or 2027-01-02T08:00."
        ),
        click.option("--to", "end", metavar="TIME", help="The first time that is left out."),
    )(command)


timezone = click.option(
    "--timezone",
    metavar="ZONE",
    help="For slices, and times that state none, as in Europe/Berlin.  [default: the setting]",
)


def scoring(command: Function) -> Function:
    """The fields of `Request`."""
    return _together(
        period,
        click.option(
            "--window",
            default="all",
            callback=_window,
            metavar="D",
            help="In place of a period: only the last so long, such as 7d.  [default: all]",
        ),
        click.option("--by", metavar="SLICE", help="Score each day, week, month, hour, weekday or version."),
        click.option(
            "--require",
            multiple=True,
            metavar="CONDITION",
            help="Exit with status 3 unless each model meets it, as in 'temperature.mae < 0.3'. Repeatable.",
        ),
        click.option(
            "--format",
            "output",
            type=click.Choice(["table", "json", "csv"]),
            default="table",
            help="A summary to read, or every score.  [default: table]",
        ),
        click.option("--alarms", is_flag=True, help="Also tell when errors rose well above their own past."),
        click.option(
            "--html",
            type=click.Path(path_type=Path),
            metavar="FILE",
            help="Also write the built-in page as one file.",
        ),
    )(command)
