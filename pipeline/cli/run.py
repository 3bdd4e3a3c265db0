from pathlib import Path

import click

from pipeline.cli import options


@click.command(short_help="Score what comes from the broker, and serve the scores.")
@options.config
@options.broker
@options.listen
@options.data_dir
@click.option(
    "--clock",
    type=click.Choice(["wall", "event"]),
    help="Where windows end: at the wall clock, or at the newest reading (for replays).  [default: wall]",
)
def run(config: Path | None, **flags: str | None) -> None:
    """Subscribe to the broker, score what comes, and serve the scores."""
    from pipeline.cli.serving import serve, start_logging
    from pipeline.decode.presets import check_formats
    from pipeline.settings import load_settings

    settings = load_settings(config, **flags)
    check_formats(settings)
    start_logging()
    serve(settings)
