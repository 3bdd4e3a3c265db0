from pathlib import Path

import click

from pipeline.cli import options, query_options
from pipeline.core.errors import InputError

_OTHER_FORMS = {".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods", ".tsv", ".gz", ".zip", ".feather"}


@click.command(short_help="Write the pairs, readings or forecasts as CSV or Parquet.")
@click.argument("table", type=click.Choice(["pairs", "readings", "forecasts"]))
@click.argument("file", default="-")
@options.config
@options.data_dir
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "parquet"]),
    help="[default: parquet if FILE ends in .parquet, else csv]",
)
@query_options.period
@query_options.timezone
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(
    table: str,
    file: str,
    config: Path | None,
    data_dir: str | None,
    form: str | None,
    start: str | None,
    end: str | None,
    timezone: str | None,
    force: bool,
) -> None:
    """Write the matched pairs, or the stored readings or forecasts.

    The table goes to FILE, or to standard output. The service may keep running.
    """
    from pipeline.core.text import counted
    from pipeline.files.transfer import export_table
    from pipeline.report.progress import tell
    from pipeline.report.query import ScoreQuery
    from pipeline.settings import load_settings

    target = None if file == "-" else Path(file)
    suffix = Path(file).suffix.lower()
    if not form and suffix in _OTHER_FORMS:
        raise InputError(f"{file}: export writes CSV or Parquet; end the name in .csv or .parquet")
    form = form or ("parquet" if suffix in (".parquet", ".pq") else "csv")
    settings = load_settings(config, data_dir=data_dir)
    period = ScoreQuery.parse(settings, start, end, timezone=timezone)
    rows = export_table(settings, table, target, form, replace=force, start=period.start, end=period.end)
    if target:
        tell(f"Wrote {counted(rows, 'row')} to {target}.")
