import math

import pytest

from pipeline.core.clock import HOUR, MINUTE
from pipeline.core.facts import Forecast, Reading
from tests.support.messages import NOW, at, decoder, dropped

decode = decoder()


def forecast(**payload):
    return decode("forecasts/m/s", {"issued": NOW, **payload})


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-01-15T09:30:00.001Z",
        "2026-01-15 10:30:00.001999999+01:00",
        "2026-01-15T04:30:00.001-0500",
        " 2026-01-15t09:30:00.001z",
        "2026-01-15 09:30:00.001 UTC",
        "2026-01-15T09:30:00.001",
        "20260115T093000.001Z",
        1768469400.001,
        "1768469400.001",
        1768469400001,
        "1768469400001",
        1768469400001999,
        1768469400001999999,
    ],
)
def test_every_spelling_of_a_time(stamp):
    decoded = decode("sensors/a", {"time": stamp, "temperature": 1})
    assert decoded.facts == [Reading("a", NOW + 1, {"temperature": 1.0})]


def test_digits_that_could_be_a_date_are_unix_time():
    assert decode("sensors/a", {"time": "1701011200000", "humidity": 1}).facts[0].time == 1701011200000


@pytest.mark.parametrize(
    "stamp", ["", "noon", "2026-13-01", True, [1], math.nan, 1e30, "0001-01-01T00:00+05:00"]
)
def test_a_bad_time_drops_the_reading(stamp):
    decoded = decode("sensors/a", {"time": stamp, "temperature": 1, "humidity": 2})
    assert (decoded.facts, dropped(decoded)) == ([], {"bad_time": 2})


@pytest.mark.parametrize(
    "value",
    [
        "null",
        "true",
        '"warm"',
        '"1_0"',
        "[1]",
        "{}",
        "NaN",
        "nan",
        "-nan",
        "inf",
        "-inf",
        "ovf",
        '"-inf"',
        "1e999",
        "9" * 5000,
    ],
)
def test_each_variable_stands_alone(value):
    decoded = decode("sensors/a", f'{{"temperature": {value}, "humidity": "48.5", "battery": 3}}')
    assert (decoded.facts, dropped(decoded)) == (
        [Reading("a", None, {"humidity": 48.5})],
        {"not_a_number": 1},
    )


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "malformed"),
        (b"\x00\xff\xfe", "malformed"),
        (b"nan", "malformed"),
        (b"21.5", "malformed"),
        (b'{"temperature": 2', "malformed"),
        (b"[]", "no_value"),
        (b'{"t": 2}', "no_value"),
        (b"[" * 33 + b"]" * 33, "too_deep"),
        (b'{"a":"\\\\","b":' + b"[" * 1_000_000, "too_deep"),
        (b"[" + b"{}," * 100_000 + b"{}]", "too_large"),
        (b" " * 2_000_001, "too_large"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_an_unusable_payload_is_one_drop(payload, reason):
    decoded = decode("sensors/a", payload)
    assert (decoded.facts, dropped(decoded)) == ([], {reason: 1})


def test_a_bare_nan_leaves_text_alone():
    decoded = decoder(readings=[{"topic": "t"}])(
        "t", '{"sensor": "\\" nan", "humidity": nan, "temperature": 1}'
    )
    assert decoded.facts == [Reading('" nan', None, {"temperature": 1})]


def test_brackets_in_text_and_side_by_side_are_not_nesting():
    assert decode("sensors/a", {"note": '\\"' + "[" * 99, "x": [[]] * 99, "temperature": 1}).facts


def test_a_byte_order_mark_and_a_closing_nul_are_passed_over():
    assert decode("sensors/a", b'\xef\xbb\xbf{"temperature": 1}\r\n\0').facts == [
        Reading("a", None, {"temperature": 1})
    ]


def test_names_come_from_the_topic_or_else_from_keys():
    assert decode("sensors/a", {"sensor": "b", "temperature": 1}).facts[0].sensor == "a"
    names = ["b", 7, "", None, True, "\ud800", "x" * 201]
    decoded = decoder(readings=[{"topic": "all"}])(
        "all", [{"sensor": name, "temperature": 1} for name in names]
    )
    assert [fact.sensor for fact in decoded.facts] == ["b", "7"]
    assert dropped(decoded) == {"no_name": 4, "name_too_long": 1}


@pytest.mark.parametrize("length", [201, 60_000])
def test_an_overlong_name_in_the_topic_is_refused(length):
    assert dropped(decode("sensors/" + "x" * length, {"temperature": 1})) == {"name_too_long": 1}


@pytest.mark.parametrize("step", ["5m", 300, "300", 300.0])
def test_a_forecast_by_step(step):
    decoded = forecast(step=step, temperature=[1, "2.5"], humidity=[3, None], version=4)
    values = {"temperature": [1.0, 2.5], "humidity": [3.0, math.nan]}
    assert decoded.facts == [Forecast("m", "s", NOW, values, 5 * MINUTE, version="4")]
    assert not decoded.drops


def test_a_forecast_does_not_escape_being_due_by_null_or_text():
    assert forecast(step=60, temperature=[None, None]).facts[0].values == {"temperature": [math.nan] * 2}
    decoded = forecast(step=60, temperature=[1, "n/a"], humidity=None)
    assert (decoded.facts[0].values, dropped(decoded)) == (
        {"temperature": [1, math.nan]},
        {"not_a_number": 2},
    )


@pytest.mark.parametrize("step", [None, 0, -5, "soon", True, [60], 1e30, 1e-9])
def test_a_forecast_needs_a_usable_step(step):
    assert dropped(forecast(step=step, temperature=[1, 2])) == {"bad_time": 2}


def test_the_step_may_come_from_the_source_or_the_model():
    for tree in (
        {"models": {"m": {"step": "1h"}}},
        {"forecasts": [{"topic": "+/{model}/{sensor}", "step": "1h"}]},
    ):
        assert decoder(**tree)("forecasts/m/s", {"temperature": 1}).facts[0].step == HOUR


def test_a_bare_value_is_one_step():
    assert forecast(time=NOW + 1, temperature=2).facts == [
        Forecast("m", "s", NOW, {"temperature": [2]}, 0, [NOW + 1])
    ]


def test_values_that_are_not_finite_stay_in_a_forecast():
    decoded = decode(
        "forecasts/m/s", f'{{"step": 1, "temperature": [NaN, -Infinity, 1e999, {"9" * 400}, {"9" * 5000}]}}'
    )
    assert (str(decoded.facts[0].values["temperature"]), decoded.drops) == ("[nan, -inf, inf, inf, inf]", [])
    assert forecast(step=1, temperature=[10**400, 10**30]).facts[0].values == {
        "temperature": [math.inf, 1e30]
    }


def test_lists_of_unequal_length():
    by_step = forecast(step=60, temperature=[1, 2], humidity=[3])
    assert [fact.values for fact in by_step.facts] == [{"temperature": [1, 2]}, {"humidity": [3]}]
    by_time = forecast(time=[NOW + 1, NOW + 2], temperature=[1, 2], humidity=[3, 4, 5])
    assert [fact.values for fact in by_time.facts] == [{"temperature": [1, 2]}]
    assert dropped(by_time) == {"unequal_lists": 3}


def test_a_bad_valid_time_costs_only_its_point():
    decoded = forecast(
        time=[NOW + 1, "?", NOW + 3], temperature=[1, 2, 3], quantiles={"temperature": {0.5: [4, 5, 6]}}
    )
    (fact,) = decoded.facts
    assert (fact.times, fact.values) == ([NOW + 1, NOW + 3], {"temperature": [1, 3]})
    assert (fact.quantiles, dropped(decoded)) == ({"temperature": {0.5: [4, 6]}}, {"bad_time": 1})


def test_quantile_levels_are_rounded_and_checked():
    band = {"0.09999999999999998": [1], "0.10": [9], "0.9": [1, 2], "0": [1], "1": [1], "90": [1], "nan": [1]}
    decoded = forecast(step=60, temperature=[2], quantiles={"temperature": band})
    assert decoded.facts[0].quantiles == {"temperature": {0.1: [1]}}
    assert dropped(decoded) == {"unequal_lists": 2, "bad_quantile": 4}


def test_quantiles_that_have_no_forecast_or_no_variable_are_reported():
    for quantiles in ({"0.1": [1]}, [1], {"temperature": [1]}, {"humidity": {"0.1": [1]}}):
        decoded = forecast(step=60, temperature=[2], quantiles=quantiles)
        assert (decoded.facts[0].quantiles, dropped(decoded)) == (None, {"bad_quantile": 1})


@pytest.mark.parametrize("mapped", [{}, {"each": "rows"}])
def test_a_forecast_with_too_many_levels_loses_only_its_own_quantiles(mapped):
    bands = {"few": {0.1: 1, 0.9: 3}, "many": {0.1: 1, 0.5: 2, 0.7: 2, 0.9: 3}}
    rows = [
        {"model": model, "step": 1, "temperature": 2, "quantiles": {"temperature": band}}
        for model, band in bands.items()
    ]
    decode = decoder(limits={"quantiles": 2}, forecasts=[{"topic": "f/{sensor}", **mapped}])
    decoded = decode("f/s", {"rows": rows} if mapped else rows)
    assert [fact.quantiles for fact in decoded.facts] == [{"temperature": {0.1: [1], 0.9: [3]}}, None]
    assert list(dropped(decoded)) == ["too_many_quantiles"]


@pytest.mark.parametrize("utc", ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"])
def test_arrival_settles_the_repeated_hour(utc):
    decoded = decoder(timezone="Europe/Berlin")(
        "sensors/a", {"time": "2025-10-26T02:30", "humidity": 1}, at(utc) + 2000
    )
    assert decoded.facts[0].time == at(utc)


def test_order_settles_the_repeated_hour_in_a_forecast():
    clock = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    payload = {"time": [f"2025-10-26T{time}" for time in clock], "temperature": [0] * 6}
    (fact,) = decoder(timezone="Europe/Berlin")("forecasts/m/s", payload).facts
    assert fact.times == [at("2025-10-25T23:30Z") + index * 30 * MINUTE for index in range(6)]
