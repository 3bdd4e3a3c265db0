"""The command line. A command imports what it needs when it runs, so that `--help` stays quick."""

import io
import sys

import click

from pipeline.cli import (
    backup,
    check_config,
    demo,
    evaluate,
    export,
    import_files,
    inspect,
    prune,
    report,
    run,
)
from pipeline.core.errors import MonitorError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="forecast-monitor")
def commands() -> None:
    """Score temperature and humidity forecasts against readings, per horizon step."""


commands.add_command(run.run)
commands.add_command(demo.demo)
commands.add_command(backup.backup)
commands.add_command(check_config.check_config)
commands.add_command(evaluate.evaluate)
commands.add_command(report.report)
commands.add_command(import_files.import_files)
commands.add_command(export.export)
commands.add_command(prune.prune)
commands.add_command(inspect.inspect)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output may have a code page that lacks the letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands(prog_name="forecast-monitor")
    except MonitorError as error:
        from pipeline.core.text import printable

        click.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(error.exit_status)
