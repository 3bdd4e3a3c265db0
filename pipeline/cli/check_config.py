from pathlib import Path

import click

from pipeline.cli import options


@click.command("check-config")
@options.config
def check_config(config: Path | None) -> None:
    """Validate the settings, then print them without secrets."""
    from pipeline.decode.presets import check_formats
    from pipeline.settings import describe_settings, load_settings

    check_formats(settings := load_settings(config))
    click.echo(describe_settings(settings), nl=False)
