from pathlib import Path
from typing import Any

import click

from pipeline.cli import options, query_options
from pipeline.service.tuning import tune_process


@click.command(short_help="Score any period of the stored history.")
@options.config
@options.data_dir
@options.clock
@query_options.scoring
@query_options.timezone
@click.option("--model", "models", multiple=True, metavar="NAME", help="Only this model. Repeatable.")
@click.option("--sensor", "sensors", multiple=True, metavar="NAME", help="Only this sensor. Repeatable.")
def report(
    config: Path | None,
    data_dir: str | None,
    clock: str | None,
    timezone: str | None,
    models: tuple[str, ...],
    sensors: tuple[str, ...],
    **asked: Any,
) -> None:
    """Score any period of the history in the data folder, whole or in slices.

    The service may keep running. Give this command the same settings.
    """
    tune_process()  # before the imports, which it speeds up
    from pipeline.cli.answer import Answer, Request
    from pipeline.files.folder import open_folder
    from pipeline.report.progress import progress
    from pipeline.settings import load_settings

    request, settings = Request(**asked), load_settings(config, data_dir=data_dir, clock=clock)
    answer = Answer(request, settings, timezone, models, sensors)
    request.check_page_target([config, *settings.data_dir.glob("*")])
    with open_folder(settings) as (engine, now), progress("Scoring"):
        answer.query = answer.query.until(now)
        answer.score(engine, now)
        answer.complete(engine, now)
    answer.show()
