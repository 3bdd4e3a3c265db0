from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from pipeline.cli import commands
from pipeline.core.clock import format_time
from pipeline.core.facts import NO_VALUE
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.reader import Reader
from pipeline.files.tables import open_table
from pipeline.settings import parse_settings


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a path. `values` has a tuple for each value, in order of line."""

    def read(content, kind="reading", settings=None, **flags):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "data"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        given = {flag: [value] if isinstance(value, str) else value for flag, value in flags.items()}
        options, log = ReadOptions.of(kind, parse_settings(settings or {}), given), FileLog()
        with open_table(path, options.encoding) as table:
            batches = list(Reader(table, path.stem, options, log))
        found = [item for batch in batches for item in _values(batch, list(options.settings.variables))]
        found.sort(key=lambda item: item[0])
        return SimpleNamespace(
            values=[value for _, value in found],
            lines=[line for line, _ in found],
            batches=[batch.facts for batch in batches],
            dropped="\n".join(log.dropped()),
            notes="\n".join(log.notes.values()),
        )

    return read


def _values(batch, variables):
    facts = batch.facts
    if hasattr(facts, "issued"):
        run = facts.run_of_point()
        times = (map(format_time, column.tolist()) for column in (facts.issued[run], facts.valid))
        keys = list(zip(facts.model[run].tolist(), facts.sensor[run].tolist(), *times, strict=True))
        levels, layers = facts.quantiles.layers()
        values, names = np.concatenate([facts.values[None], layers]), ["", *(f"@{level}" for level in levels)]
    else:
        keys = list(zip(facts.sensor.tolist(), map(format_time, facts.time.tolist()), strict=True))
        values, names = facts.values[None], [""]
    for row, variable, layer in np.argwhere(values.T > NO_VALUE).tolist():
        name = variables[variable] + names[layer]
        yield int(batch.lines[row]), (*keys[row], name, float(values[layer, variable, row]))


@pytest.fixture
def cli():
    """Runs a command in this process. The product's own errors are raised."""
    return lambda *words: CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)
