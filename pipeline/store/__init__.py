"""The data folder. It holds facts as they came, so a changed setting re-scores the history.

A delivery is written to the `inbox`, in one row, before it is acknowledged. Every few minutes, what was
kept of the inbox moves to the `history`: compressed `chunks`, indexed by time and read only when needed.
`retention` says what may be deleted. The `cache` holds derived figures, and losing it costs only time.
"""

from pipeline.store.database import CannotWriteError, Database
from pipeline.store.folder import Store
from pipeline.store.history import History
from pipeline.store.inbox import Delivery, Entry, Inbox, Stamped

__all__ = ["CannotWriteError", "Database", "Delivery", "Entry", "History", "Inbox", "Stamped", "Store"]
