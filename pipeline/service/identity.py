"""The MQTT session that belongs to a data folder."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from pipeline.mqtt.session import Session
from pipeline.store.database import Database


def load_session(database: Database, filters: Sequence[str]) -> Session:
    """A folder that was moved or restored in place keeps its session. A copy gets its own.

    Two clients with one id would take the session from each other for ever.
    """
    home = _marks_of(database.file.parent.resolve())
    session = database.state("session", Session)
    if not session or set(home).isdisjoint(session.home):
        # 23 letters and digits are the most that every broker must accept.
        session = Session(client_id=f"forecastmon{secrets.token_hex(6)}")
    session.home, session.filters = home, sorted({*session.filters, *filters})
    return session


def _marks_of(folder: Path) -> list[str]:
    """Its path, which a restored backup keeps, and its inode, which a moved folder keeps."""
    status = folder.stat()
    return [folder.as_uri(), f"{status.st_dev}:{status.st_ino}"]
