"""The page as one file that opens offline.

Its size is bounded: it holds every model's overview, but the tables and histories of the worst sensors only.
"""

from collections.abc import Iterator, Sequence
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import msgspec

from pipeline.core.clock import BEGINNING, Duration
from pipeline.core.errors import InputError
from pipeline.engine import Engine, window_label
from pipeline.insight import Findings
from pipeline.web.page.document import whole_document
from pipeline.web.page.numbers import spread
from pipeline.web.page.views import View, Views

_TABLE_ROWS = 20_000
"""Shared among models and variables, as are the next two."""
_SERIES = 300
_BYTES = 8 << 20
_FEWEST_HORIZONS = 3
_MOST_REMARKS = 100


def check_target(file: Path | None, inputs: Sequence[Path | None]) -> None:
    """Refuse before the long work, and never write over what is being read."""
    if file and (file.is_dir() or not file.parent.is_dir()):
        raise InputError(f"--html {file}: name a file in a folder that exists")
    if file and file.exists() and any(path and path.exists() and file.samefile(path) for path in inputs):
        raise InputError(f"--html {file}: this is one of the input files; name another")


def write_page(
    file: Path, engine: Engine, findings: Findings, window: Duration | None, remarks: Sequence[str] = ()
) -> None:
    views = Views(engine.settings, engine, findings.now, findings, [window], is_live=False)
    book = _Book(views, window_label(window), BEGINNING if window is None else findings.now - window)
    book.fill(engine.models, engine.variables)
    about = Views.about(engine.settings, [window])
    about |= {"remarks": remarks[:_MOST_REMARKS], "remark_count": len(remarks)}
    try:
        file.write_bytes(whole_document(about, list(book.entries.items())))
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


class _Book:
    """Views by name and arguments, which is how the page asks for them."""

    def __init__(self, views: Views, window: str, start: int) -> None:
        self.entries: dict[tuple[Any, ...], msgspec.Raw] = {}
        self._views, self._window, self._start = views, window, start
        self._size = self._series = 0

    def fill(self, models: list[str], variables: list[str]) -> None:
        window, rankings = self._window, []
        for variable in variables:
            self._put(("overview", window, variable), self._views.overview(window, variable))
        rows = max(_TABLE_ROWS // (len(models) * len(variables)), 1)
        for model, variable in product(models, variables):
            table = self._views.sensors(model, window, variable, rows)
            self._put(("sensors", model, window, variable), table)
            rankings.append([(model, sensor) for sensor in ["", *table["name"]]])
        chosen = list(dict.fromkeys(pair for rank in zip_longest(*rankings) for pair in rank if pair))
        horizons = max(_SERIES // max((len(chosen) - len(models)) * len(variables), 1), _FEWEST_HORIZONS)
        size_of_tables = self._size
        for model, sensor in chosen:
            if self._series >= _SERIES or self._size - size_of_tables >= _BYTES:
                break
            for variable in variables:
                for key, view in self._history(model, sensor, variable, horizons):
                    self._put(key, view)

    def _history(
        self, model: str, sensor: str, variable: str, most: int
    ) -> Iterator[tuple[tuple[Any, ...], View]]:
        views = self._views
        detail = views.detail(model, sensor, self._window, variable)
        detail["horizons"] = [detail["horizons"][at] for at in spread(len(detail["horizons"]), most)]
        yield ("detail", model, sensor, self._window, variable), detail
        if sensor and ("readings", sensor, variable) not in self.entries:
            yield ("readings", sensor, variable), views.readings(sensor, variable, self._start)
        for horizon in detail["horizons"]:
            self._series += 1
            arguments = model, sensor, variable, horizon
            yield ("forecasts", *arguments), views.forecasts(*arguments, self._start)

    def _put(self, key: tuple[Any, ...], view: View) -> None:
        self.entries[key] = msgspec.Raw(msgspec.json.encode(view))
        self._size += len(self.entries[key])
