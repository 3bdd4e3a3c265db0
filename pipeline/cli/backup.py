from contextlib import closing
from pathlib import Path

import click

from pipeline.cli import options


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.config
@options.data_dir
def backup(file: Path, config: Path | None, data_dir: str | None) -> None:
    """Copy the stored data to FILE, also while the service runs.

    To restore it, put FILE in an empty data folder as monitor.db.
    """
    from pipeline.core.errors import InputError
    from pipeline.settings import load_settings
    from pipeline.store.database import FILE_NAME, Database

    folder = load_settings(config, data_dir=data_dir).data_dir
    if not (folder / FILE_NAME).exists():
        raise InputError(f"there is no data in {folder}; check --data-dir")
    with closing(Database(folder / FILE_NAME)) as database:
        database.back_up(file)
    click.echo(f"Wrote {click.format_filename(file)}.")
