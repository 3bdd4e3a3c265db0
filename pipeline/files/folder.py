"""Opens the data folder for scoring, and warns of stored variables that the settings lack."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.core.clock import BEGINNING
from pipeline.engine import Engine
from pipeline.loader import open_history
from pipeline.report.progress import tell
from pipeline.settings import Settings


@contextmanager
def open_folder(settings: Settings) -> Iterator[tuple[Engine, int]]:
    """An engine on a snapshot of the history, and the current time by the settings' clock."""
    with open_history(settings, tell) as loader:
        for misfit in loader.misfits:
            tell(f"the stored {misfit} is not scored; use settings that have this variable")
        yield loader.engine, BEGINNING if loader.now is None else loader.now
