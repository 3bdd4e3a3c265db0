from pathlib import Path

import click

from pipeline.cli import options
from pipeline.core.clock import Duration


@click.command(short_help="Delete what is older than the retention.")
@options.config
@options.data_dir
@options.clock
@click.option("--retention", metavar="D", help="How much to keep, such as 90d.  [default: the setting]")
@click.option("--dry-run", is_flag=True, help="Tell what would go, and delete nothing.")
def prune(config: Path | None, dry_run: bool, retention: str | None, **flags: str | None) -> None:
    """Delete what is older than the retention, and let the data age by these settings from now on.

    A shorter retention or another clock deletes nothing until this is run. Stop the service first; --dry-run
    also works while it runs.
    """
    from pipeline.loader.pruning import prune_folder
    from pipeline.settings import load_settings

    settings = load_settings(config, **flags)
    if retention is not None:
        settings.retention = _length(retention)
    given = [name for name, value in (flags | {"retention": retention}).items() if value]
    click.echo(prune_folder(settings, given, dry_run=dry_run, tell=lambda text: click.echo(text, err=True)))


def _length(text: str) -> Duration:
    """Parse --retention. Unlike the setting, it is not raised to twice the longest window."""
    try:
        length = Duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--retention") from None
    if not length or not text.endswith(("h", "d", "w")):
        raise click.BadParameter("write hours, days or weeks, such as 90d", param_hint="--retention")
    return length
