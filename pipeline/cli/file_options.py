"""Options of the commands that read files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])

_FILE_LISTS = ("--readings", "--forecasts")
_READ_OPTIONS = (
    ("--sensor", "NAME", "The name of a file's one sensor, whatever the file calls it."),
    ("--model", "NAME", "The model of a file that has no model column.  [default: the file's name]"),
    ("--variable", "NAME", "The variable of a file that has only a column of values."),
    ("--column", "ROLE=NAME", "The heading of a variable, or of time, sensor, issued... Join several by +."),
    ("--unit", "VARIABLE=UNIT", "The unit where a file names none, as in temperature=fahrenheit."),
    ("--scale", "VARIABLE=FACTOR", "What to multiply by, as in temperature=0.1 for tenths."),
    ("--issued", "TIME", "The time of issue of a file that holds one forecast."),
    ("--lead", "DURATION", "How far ahead every value of a file was forecast, as in 24h."),
    ("--alias", "OLD=NEW", "Rename a sensor."),
    ("--timezone", "ZONE", "For times that carry no zone: Europe/Berlin, +01:00.  [default: the setting]"),
    ("--time-format", "FORMAT", "How times are written, as in '%Y %j %H%M'."),
    ("--year", "YYYY", "For dates that have none."),
    ("--date-order", "dmy|mdy|ymd", "For dates such as 01/02/03."),
    ("--decimal", "point|comma", "The decimal mark, for numbers such as 1,234."),
    ("--encoding", "NAME", "For text that is neither Unicode nor Windows-1252, as in cp1251."),
)
READ_OPTIONS_HELP = (
    "The options from --sensor to --encoding fill in what a file does not tell. To aim one at half of the "
    "files, start its value with readings: or forecasts:, as in --timezone readings:Europe/Berlin."
)


class FilesCommand(click.Command):
    """Lets several files follow --readings and --forecasts, as a shell's * gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = ""
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option in _FILE_LISTS and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


def files(*, required: bool) -> Callable[[Function], Function]:
    def add(command: Function) -> Function:
        for flag in reversed(_FILE_LISTS):
            command = click.option(
                flag,
                type=click.Path(path_type=Path, readable=False),
                multiple=True,
                required=required,
                metavar="FILE...",
                help=f"{flag[2:].capitalize()} as CSV, JSON Lines, JSON or Parquet.",
            )(command)
        return command

    return add


def read_options(command: Function) -> Function:
    """The command gets them all in one parameter, `flags`."""

    def collect(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> None:
        context.params.setdefault("flags", {})[option.name] = given

    for flag, metavar, text in reversed(_READ_OPTIONS):
        add = click.option(
            flag, multiple=True, metavar=metavar, help=text, callback=collect, expose_value=False
        )
        command = add(command)
    return command
