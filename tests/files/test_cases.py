"""Files in the shapes of real loggers, agencies and libraries. The values in `cases` are made up."""

import json
from pathlib import Path

import pytest

from pipeline.core.errors import InputError

CASES = Path(__file__).with_name("cases")
PAIRS = {"ds18b20-85": 2, "ha-history-unavailable": 2, "nan-forecast-empty-cell": 1}
"""Of the three points that are due, where not all are paired."""
REMEDIES = {"chronos": ["--issued", "2026-03-14T09:00Z"], "energyplus": ["--year", "2026"]}


@pytest.fixture
def run(cli, monkeypatch):
    """The row of temperatures, of which there must be just one, and standard error."""

    def run(case, *more):
        monkeypatch.chdir(CASES / case)
        result = cli(*json.loads(Path("case.json").read_text("utf-8"))["command"], *more)
        rows = json.loads(result.stdout)["scores"]
        (row,) = (x for x in rows if x["sensor"] and not x["horizon"] and x["variable"] == "temperature")
        return row, result.stderr

    return run


@pytest.mark.parametrize("case", sorted({path.name for path in CASES.iterdir()} - {"noaa-isd"}))
def test_a_case_is_read_as_it_is_or_with_the_flag_that_it_asks_for(run, case):
    if remedy := REMEDIES.get(case, []):
        with pytest.raises(InputError, match=remedy[0]):
            run(case)
    row, told = run(case, *remedy)
    assert (row["due"], row["pairs"], row["bias"]) == (3, PAIRS.get(case, 3), pytest.approx(1))
    assert "dropped" not in told


def test_columns_named_for_levels_are_quantiles(run):
    assert run("chronos-cutoff")[0]["coverage"] == 1


def test_a_value_with_a_quality_code_is_no_decimal(run):
    with pytest.raises(InputError, match=r"not_a_number \(line 2: temperature is '\+0100,1'"):
        run("noaa-isd")
