"""Periods, slices, versions and events against the oracle."""

import random
from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import xarray
from msgspec.structs import replace
from scores.categorical import BinaryContingencyManager

from pipeline.core.clock import DAY, END, HOUR, MINUTE, Moment, format_time
from pipeline.core.errors import InputError
from pipeline.core.facts import Forecast, Reading
from pipeline.core.work import finish
from pipeline.engine import Engine
from pipeline.report import query as query_module
from pipeline.report.query import SLICINGS, ScoreQuery
from pipeline.report.rows import Rows, score_rows
from pipeline.report.slices import time_slices
from pipeline.report.versions import deployment_rows, score_deployments
from pipeline.settings import parse_settings
from tests.engine.test_properties import START, STEP, random_history, random_settings
from tests.support.oracle import expected_rows
from tests.support.periods import LAST, assert_answers, label, versioned_history
from tests.support.weather import history


def answer(facts, settings, query):
    engine, reports = Engine(settings), []
    engine.add(facts)
    finish(query.stream(engine, reports.append))
    return list(Rows(reports, engine.variables, by=query.by))


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2026-03-29"),
        ("America/New_York", "2025-11-02"),
        ("Australia/Lord_Howe", "2026-04-05"),  # by half an hour
        ("America/Sao_Paulo", "2017-10-15"),  # the day has no midnight
        ("America/St_Johns", "2009-11-01"),  # back from 00:01 into the day before
        ("Pacific/Apia", "2011-12-30"),  # a day is left out
        ("Asia/Kathmandu", "2021-01-01"),  # still the last week of 2020
    ],
)
@pytest.mark.parametrize("by", ["day", "week", "month", "hour", "weekday"])
def test_every_time_is_in_the_slice_that_its_clock_shows(zone, change, by):
    start, end = Moment(change) - 4 * DAY + 7, Moment(change) + 4 * DAY
    bounds, labels = time_slices(by, ZoneInfo(zone), start, end)
    assert (bounds[0], bounds[-1]) == (start, end)
    times = [*range(start + 1, end, 13 * MINUTE), *bounds[1:].tolist(), *(bounds[:-1] + 1).tolist()]
    assert [labels[place] for place in bounds.searchsorted(times) - 1] == [label(by, x, zone) for x in times]


def test_too_many_years_are_refused():
    with pytest.raises(InputError, match="choose a period"):
        time_slices("hour", UTC, Moment("0500-01-01"), Moment("2026-01-01"))


@pytest.mark.parametrize(("seed", "by"), list(enumerate([None, *SLICINGS])))
def test_a_messy_history_in_slices(seed, by, monkeypatch):
    monkeypatch.setattr(query_module, "_SLICES_AT_ONCE", 2)
    rng = random.Random(seed)
    settings, facts = random_settings(rng), random_history(rng, 230)
    versions = ["", "a", "b", "c"]
    facts = [
        replace(x, version=versions[x.issued // (7 * HOUR) % 4]) if isinstance(x, Forecast) else x
        for x in facts
    ]
    rng.shuffle(facts)
    # Both ends are valid times of points.
    start, end, zone = START + 9 * STEP, START + 220 * STEP, rng.choice(["Asia/Kathmandu", "US/Hawaii"])
    query = ScoreQuery.parse(settings, format_time(start), format_time(end), by, zone)
    assert_answers(answer(facts, settings, query), facts, settings, by, zone, start, end)


def test_a_date_that_comes_twice_is_one_slice(monkeypatch):
    monkeypatch.setattr(query_module, "_SLICES_AT_ONCE", 1)
    settings, zone = parse_settings({}), "America/St_Johns"
    facts = history(["a"], 30, step=10 * MINUTE, end=Moment("2009-11-01T05:00Z"))
    rows = answer(facts, settings, ScoreQuery(by="day", zone=ZoneInfo(zone)))
    assert_answers(rows, facts, settings, "day", zone)


def test_slices_come_in_the_order_of_the_clock_and_the_week():
    def labels(by):
        rows = answer(versioned_history(), parse_settings({}), ScoreQuery(by=by, models=["lstm"]))
        return list(dict.fromkeys(row[by] for row in rows))

    assert labels("hour") == list(range(24))
    assert labels("weekday") == ["Monday", "Thursday", "Friday", "Saturday", "Sunday"]


def test_a_rollback_is_scored_apart_from_the_first_run_of_its_version():
    facts, settings = versioned_history(), parse_settings({})
    engine = Engine(settings)
    engine.add(facts)
    rows = list(deployment_rows(finish(score_deployments(engine, ScoreQuery())), engine.variables))
    rows = [row for row in rows if row["variable"] == "temperature"]
    assert [(row["previous_version"], row["version"]) for row in rows] == [
        (None, "1.0"),
        ("1.0", "1.1"),
        ("1.1", "1.0"),
    ]

    def deployment(issued, *_):
        return [(issued >= LAST - 50 * HOUR) + (issued >= LAST - 48 * HOUR)]

    oracle = expected_rows(facts, settings, END, slice_of=deployment)
    expected = [oracle["lstm", None, None, place, "temperature"] for place in range(3)]
    for place, row in enumerate(rows):
        issues = [x.issued for x in facts if getattr(x, "version", "") and deployment(x.issued) == [place]]
        assert (row["first_issued"], row["last_issued"]) == (
            format_time(min(issues)),
            format_time(max(issues)),
        )
        for name in ("pairs", "mae", "skill"):
            assert row[name] == pytest.approx(expected[place][name])
        change = pytest.approx(expected[place]["skill"] - expected[place - 1]["skill"]) if place else None
        assert row["skill_change"] == change


def test_only_a_version_that_ran_twice_is_scored_again_for_its_deployments(monkeypatch):
    engine, query = Engine(), ScoreQuery(by="version")
    engine.add(versioned_history())
    afresh = list(deployment_rows(finish(score_deployments(engine, query)), engine.variables))
    versions, asked, ask = finish(query.stream(engine, lambda _: None)), [], engine.period_reports
    monkeypatch.setattr(engine, "period_reports", lambda *args: asked.extend(args[2]) or ask(*args))
    scored = finish(score_deployments(engine, query, versions=versions))
    assert list(deployment_rows(scored, engine.variables)) == [pytest.approx(row) for row in afresh]
    assert [one.version for one in asked] == ["1.0", "1.0"]


@pytest.mark.parametrize("limit", [{"below": 0}, {"above": 2}])
def test_events_agree_with_the_scores_package(limit):
    rng = np.random.default_rng(0)
    observed = rng.integers(-4, 6, 300).astype(float)
    forecast = observed + rng.integers(-2, 3, 300)
    engine = Engine(parse_settings({"events": {"it": {"variable": "temperature", **limit}}}))
    for tick, (value, truth) in enumerate(zip(forecast, observed, strict=True)):
        sensor, lead = f"s{tick % 3}", [None] * (tick % 2)
        issued = (tick - len(lead) - 1) * HOUR
        engine.add([Forecast("m", sensor, issued, {"temperature": [*lead, value]}, HOUR)])
        engine.add([Reading(sensor, tick * HOUR, {"temperature": truth})])
    sides = (
        xarray.DataArray(x < 0 if "below" in limit else x > 2).astype(float) for x in (forecast, observed)
    )
    theirs = BinaryContingencyManager(*sides)
    counts = theirs.get_counts()
    assert score_rows(engine)[0]["events"]["it"] == {
        "hits": int(counts["tp_count"]),
        "misses": int(counts["fn_count"]),
        "false_alarms": int(counts["fp_count"]),
        "hit_rate": pytest.approx(float(theirs.hit_rate())),
        "false_alarm_ratio": pytest.approx(float(theirs.false_alarm_ratio())),
    }


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"variable": "wind", "below": 0}, "events.frost.variable: write one of temperature"),
        ({"variable": "temperature"}, "either below or above"),
        ({"variable": "temperature", "below": 0, "above": 1}, "either below or above"),
    ],
)
def test_a_bad_event_is_explained(event, message):
    with pytest.raises(InputError, match=message):
        parse_settings({"events": {"frost": event}})
