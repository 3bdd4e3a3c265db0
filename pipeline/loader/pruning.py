"""The `prune` command: deletes what is older than the settings' retention."""

from collections.abc import Callable, Collection

import numpy as np

from pipeline.core.clock import BEGINNING, format_time
from pipeline.core.errors import InputError
from pipeline.loader.core import Loader
from pipeline.settings import Settings
from pipeline.store import History, Store
from pipeline.store.database import FILE_NAME
from pipeline.store.table import times_of


def prune_folder(
    settings: Settings, given: Collection[str], *, dry_run: bool, tell: Callable[[str], None]
) -> str:
    """Returns what was done, in words. `given` names the settings that came from the command line."""
    if not (settings.data_dir / FILE_NAME).exists():
        raise InputError(f"there is no data in {settings.data_dir}; check --data-dir")
    with Store(settings, writable=not dry_run, tell=tell) as store:
        _refuse_defaults(store, given)
        loader = Loader(store)
        loader.restore()
        cutoff = BEGINNING if loader.now is None else store.retention.prune_cutoff(loader.now)
        counts = " and ".join(
            _count_before(loader.history, kind, cutoff) for kind in ("readings", "forecasts")
        )
        what = f"{counts} from before {format_time(cutoff)}" if cutoff > BEGINNING else "nothing"
        terms = f"a retention of {settings.retention.text} by the {settings.clock} clock"
        if dry_run:
            return f"Would delete {what}, for {terms}."
        while loader.delete_before(cutoff):
            pass
        store.retention.adopt_settings()
        loader.fill_caches()
        store.database.shrink()
    return f"Deleted {what}. From now on the data ages with {terms}, if the settings agree."


def _refuse_defaults(store: Store, given: Collection[str]) -> None:
    """Refuse to prune by a default that differs from the stored policy: -c may have been forgotten."""
    settings, policy, defaults = store.settings, store.retention.policy, Settings()
    if "clock" not in given and settings.clock == defaults.clock != policy.clock:
        raise InputError(
            f"the data was stored under the {policy.clock} clock; add --clock {policy.clock}, "
            f"or --clock {settings.clock} to delete by that one"
        )
    if "retention" not in given and settings.retention == defaults.retention != policy.retention:
        raise InputError(
            f"the data is kept for longer than the default of {defaults.retention.text}; "
            "say how much to keep with --retention"
        )


def _count_before(history: History, kind: str, cutoff: int) -> str:
    older = total = 0
    for table in history.tables():
        if table.kind == kind:
            _, ends, sizes = history.pages(table)
            total += int(sizes.sum())
            older += int(sizes[ends < cutoff].sum())
            for batch in history.read(table, cutoff - 1, cutoff):
                older += int(np.count_nonzero(times_of(batch) < cutoff))
    return f"{older:,} of {total:,} {'readings' if kind == 'readings' else 'forecast points'}"
