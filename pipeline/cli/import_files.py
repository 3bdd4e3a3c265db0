from pathlib import Path

import click

from pipeline.cli import file_options, options


@click.command("import", cls=file_options.FilesCommand, epilog=file_options.READ_OPTIONS_HELP)
@file_options.files(required=False)
@options.config
@options.data_dir
@options.clock
@click.option("--replace", is_flag=True, help="Let the files' values replace stored ones that differ.")
@click.option("--dry-run", is_flag=True, help="Tell how the files would be read, and store nothing.")
@file_options.read_options
def import_files(
    readings: tuple[Path, ...],
    forecasts: tuple[Path, ...],
    config: Path | None,
    data_dir: str | None,
    clock: str | None,
    replace: bool,
    dry_run: bool,
    flags: dict[str, tuple[str, ...]],
) -> None:
    """Load files into the data folder, to start with full windows."""
    if not readings and not forecasts:
        raise click.UsageError("give --readings, --forecasts or both")
    from pipeline.core.text import counted
    from pipeline.files import transfer
    from pipeline.settings import load_settings

    settings = load_settings(config, data_dir=data_dir, clock=clock)
    taken, replaced = transfer.import_files(
        settings, readings, forecasts, flags, dry_run=dry_run, replace=replace
    )
    counts = " and ".join(counted(count, f"{kind} value") for kind, count in taken.items())
    click.echo(f"Found {counts}; stored nothing." if dry_run else f"Added {counts} to {settings.data_dir}.")
    if replace:
        click.echo(f"{counted(replaced, 'stored value')} {'would change' if dry_run else 'changed'}.")
