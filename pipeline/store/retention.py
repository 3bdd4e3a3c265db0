"""What may be deleted. Only ordinary ageing deletes by itself; all else waits for `prune`.

Two things guard against a slip. The folder remembers the retention and the clock that it was kept under.
And age is counted in time during which facts came: a gap counts as one day at most, whether it was an
outage, a clock that jumped, or a stray reading in a replay.

Facts that are past the retention when they enter the folder, by an import or a conversion, have not aged
in it. They suspend all deletion, until `prune` is run or the retention is raised to cover them.
"""

import shlex

import numpy as np
from msgspec import Struct

from pipeline.core.clock import BEGINNING, DAY, END, HOUR, format_duration, format_time
from pipeline.core.spans import floor, longest_within
from pipeline.settings import Settings
from pipeline.store.database import Database
from pipeline.store.table import BUCKET


class Policy(Struct):
    retention: int | None
    """None while deletion is suspended."""
    clock: str


class Retention:
    def __init__(self, database: Database, settings: Settings, wall: int) -> None:
        self._database, self.wanted = database, Policy(int(settings.retention), settings.clock)
        """What the settings ask for."""
        self._prune_command = _prune_command(settings)
        self._stride = longest_within(min(settings.retention // 32, DAY))
        self._longest_gap = max(min(settings.retention // 16, DAY), BUCKET)
        self._checked = self._cutoff = BEGINNING
        is_empty = not database.rows("SELECT 1 FROM chunks UNION ALL SELECT 1 FROM inbox LIMIT 1")
        self._stored = stored = None if is_empty else database.state("policy", Policy)
        self.policy = self.wanted
        """The one in force."""
        if stored and stored.retention:
            self.policy = Policy(max(stored.retention, int(settings.retention)), stored.clock)
        elif stored and not self._is_all_within(settings.retention, wall):
            self.policy = stored

    @property
    def has_other_clock(self) -> bool:
        return self.policy.clock != self.wanted.clock

    def warning(self) -> str:
        """Why more is kept than the settings ask for, and what to do about it; empty if it is not."""
        policy, wanted = self.policy, self.wanted
        if policy == wanted:
            return ""
        if self.has_other_clock:
            cause = f"was stored under the {policy.clock} clock, so none of it is deleted under this one"
        elif policy.retention is None:
            cause = f"reaches back to {format_time(self.oldest())}, past retention; none of it is deleted"
        else:
            cause = f"was stored with a retention of {format_duration(policy.retention)}, which still holds"
        return f"the data {cause}. If the settings are right, stop the service and run: {self._prune_command}"

    def adopt_settings(self) -> None:
        self.policy = self._stored = self.wanted
        self._database.save_state(policy=self.policy)

    def note_added(self, oldest: int, now: int) -> None:
        """Suspend deletion if facts were taken in that it would remove at once."""
        if self.policy.retention and oldest < now - self.policy.retention - self._longest_gap:
            self.policy = Policy(None, self.policy.clock)

    def save(self, now: int) -> None:
        """A longer retention is remembered only once it has kept something, since it too may be a slip."""
        if self._stored == self.policy:
            return
        shorter = self._stored and self.policy.retention and self._stored.retention
        if not shorter or self.oldest() < now - shorter - 2 * self._longest_gap:
            self._database.save_state(policy=self.policy)
            self._stored = self.policy

    def oldest(self) -> int:
        """The time of the oldest stored fact; END if there is none."""
        query = """SELECT min((SELECT min(oldest) FROM chunks WHERE table_id = tables.id AND start =
                   (SELECT min(start) FROM chunks WHERE table_id = tables.id))) FROM tables"""
        oldest: int | None = self._database.rows(query)[0][0]
        return END if oldest is None else oldest

    def cutoff(self, now: int) -> int:
        """The time before which facts have aged out. It moves in steps of up to a day."""
        length = self.policy.retention
        if length is None or self.has_other_clock:
            return BEGINNING
        if (by_clock := floor(now - length, self._stride) + 1) != self._checked:
            self._checked = by_clock
            self._cutoff = min(by_clock, floor(self._covered_since(now, length), self._stride) + 1)
        return max(self._cutoff, BEGINNING)

    def prune_cutoff(self, now: int) -> int:
        """By the settings. One stray stamp can move the event clock, so under it gaps count as in ageing."""
        length = self.wanted.retention
        assert length is not None
        return self._covered_since(now, length) if self.wanted.clock == "event" else now - length

    def oldest_wanted(self, now: int) -> int:
        """Older facts are not taken in. A clock that has jumped is believed for this only after a day."""
        if self.wanted.clock == "event" or self.policy.retention is None or self.has_other_clock:
            return self.cutoff(now)
        recent = 2 * self._longest_gap
        first = self._database.rows("SELECT min(bucket) FROM heard")[0][0]
        since = now if first is None else max(self._covered_since(now, recent), first * BUCKET)
        return int(min(now, since + recent) - self.policy.retention)

    def _is_all_within(self, length: int, wall: int) -> bool:
        query = """SELECT min(oldest), max(newest) FROM chunks JOIN tables ON tables.id = table_id
                   WHERE kind = 'readings'"""
        ((first_reading, last_reading),) = self._database.rows(query)
        now = (self.wanted.clock == "event" and last_reading) or wall
        # Format 1 kept a forecast's first points until its last had expired.
        longest_lead = self._database.rows("SELECT max(longest_lead) FROM tables")[0][0] or 0
        oldest = min(self.oldest() + longest_lead, END if first_reading is None else first_reading)
        return bool(oldest >= now - length - self._longest_gap)

    def _covered_since(self, now: int, length: int) -> int:
        """The time this long before `now`, with long gaps cut short; BEGINNING if there is not so much."""
        query = "SELECT bucket FROM heard WHERE bucket <= ? ORDER BY bucket DESC LIMIT ?"
        buckets = self._database.rows(query, now // BUCKET, length // BUCKET + 2)
        times = np.array([now, *(bucket * BUCKET for (bucket,) in buckets)])
        covered = np.minimum(-np.diff(times), self._longest_gap).cumsum()
        reached = int(covered.searchsorted(length))
        return int(times[reached + 1] + covered[reached] - length) if reached < len(covered) else BEGINNING


def _prune_command(settings: Settings) -> str:
    """It names all that decides what goes, so it does the same whatever settings file is at hand."""
    length = settings.retention.text
    if not length.endswith(("h", "d", "w")):
        length = f"{settings.retention / HOUR:.10f}".rstrip("0").rstrip(".") + "h"
    terms = "--data-dir", str(settings.data_dir.resolve()), "--retention", length, "--clock", settings.clock
    return f"forecast-monitor prune {shlex.join(terms)} (with --dry-run to see what would go)"
