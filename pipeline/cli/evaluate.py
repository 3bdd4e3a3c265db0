from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from pipeline.cli import file_options, options, query_options
from pipeline.core.errors import InputError
from pipeline.service.tuning import tune_process

_FILTER_HELP = (
    "--sensor and --model also choose what is scored, and may then be repeated. --timezone is also that "
    "of the period and the slices. A value that is aimed at one half does neither."
)


@click.command(cls=file_options.FilesCommand, epilog=f"{file_options.READ_OPTIONS_HELP}\n\n{_FILTER_HELP}")
@file_options.files(required=True)
@options.config
@query_options.scoring
@file_options.read_options
def evaluate(
    readings: tuple[Path, ...],
    forecasts: tuple[Path, ...],
    config: Path | None,
    flags: dict[str, Sequence[str]],
    **asked: Any,
) -> None:
    """Score the forecasts in files against the readings in files."""
    tune_process()  # before the imports, which it speeds up
    from pipeline.cli.answer import Answer, Request
    from pipeline.engine import Engine
    from pipeline.files.load import load_files
    from pipeline.files.remarks import PairCounts, for_files, remark_on
    from pipeline.insight import Insights
    from pipeline.report.progress import tell
    from pipeline.report.shared_flags import split_flags
    from pipeline.settings import load_settings

    request, engine = Request(**asked), Engine(load_settings(config))
    choice = split_flags(flags, [path.stem for path in forecasts])
    answer = Answer(request, engine.settings, choice.timezone, choice.models, choice.sensors)
    request.check_page_target([*readings, *forecasts, config])
    remarks = load_files(engine, readings, forecasts, choice.read_flags)
    newest = engine.newest_reading
    if newest is None:
        raise InputError("the corrections exclude every reading, so there is nothing to score by")
    counts = PairCounts()
    answer.score(engine, newest, counts.add)
    diagnoses = [for_files(engine, diagnosis) for diagnosis in Insights(engine).diagnoses(newest)]
    warnings = list(remark_on(engine, counts, diagnoses))
    for warning in warnings:
        tell(warning)
    if request.output != "table":
        for diagnosis in diagnoses:
            tell(diagnosis.message)
    answer.complete(engine, newest, diagnoses, remarks, warnings)
    answer.show()
