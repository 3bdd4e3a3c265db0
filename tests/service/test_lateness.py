import signal

import pytest

from pipeline.core.clock import BEGINNING, HOUR, MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from pipeline.service.lateness import Lateness
from pipeline.settings import Limits
from tests.support.faults import ShiftedClock, flood
from tests.support.service import message

STEP = 5 * MINUTE


def marks(timings, **shape):
    """`timings` are (issued, arrived) in minutes. A forecast that is marked shows as L."""
    lateness, found = Lateness(Limits(), []), ""
    for issued, arrived in timings:
        forecast = Forecast("m", "s", issued * MINUTE, {"temperature": [1.0]}, **shape or {"step": STEP})
        lateness.judge(forecast, arrived * MINUTE)
        found += {BEGINNING: ".", arrived * MINUTE: "L"}[forecast.late_before]
    return found


CASES = {
    "on time": ([(0, 1), (5, 6), (10, 14), (15, 15)], "...."),
    "an hour behind": ([(0, 60), (5, 65), (10, 71), (15, 75)], "..LL"),
    "ever further behind": ([(0, 10), (5, 30), (10, 90), (15, 200)], "..LL"),
    "a backfill": ([(0, 60), (5, 60), (10, 60), (15, 61), (20, 61)], "....."),
    "a replay at five times the speed": ([(0, 60), (5, 61), (10, 62), (15, 63)], "...."),
    "a backfill from new to old": ([(15, 60), (10, 65), (5, 70), (0, 75)], "...."),
    "twice behind": ([(0, 6), (5, 11), (10, 11), (15, 21), (20, 26)], "....."),
    "in parts": ([(0, 60), (0, 60), (5, 65), (5, 65), (10, 70), (10, 70)], "....LL"),
    "behind, beside a backfill": ([(0, 60), (5, 65), (10, 70), (-90, 71), (-85, 71), (15, 75)], "..L..L"),
    "behind, then mended": ([(0, 60), (5, 65), (10, 70), (75, 75), (80, 86)], "..L.."),
}


@pytest.mark.parametrize(("timings", "expected"), CASES.values(), ids=CASES)
def test_only_a_series_that_is_steadily_behind_is_marked(timings, expected):
    assert marks(timings) == expected


def test_points_before_the_issue_time_make_no_forecast_late():
    assert marks([(0, 1), (5, 6), (10, 11), (15, 16)], times=[-HOUR, HOUR]) == "...."
    assert marks([(0, 61), (5, 66), (10, 71)], times=[-HOUR, 2 * HOUR, HOUR]) == "..L"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_forecaster_that_backdates_gains_two_forecasts_and_no_more_by_a_restart(
    broker, service, tmp_path, how
):
    start = wall_time() // HOUR * HOUR - 6 * HOUR
    # A kill loses the last seconds of the streaks, and here those seconds hold hours.
    save_often = "import pipeline.service.ingest as ingest; ingest._SAVE_STATE_SECONDS = 0"
    clock = ShiftedClock(tmp_path, start, save_often if how == signal.SIGKILL else "")
    service.start(program=clock.program)

    def send(tick, count):
        """`cheat` backdates by an hour, which covers 12 of its 24 points."""
        clock.shift(tick * STEP)
        now, values = start + tick * STEP, {"temperature": [20.0] * 24}
        facts = [
            Forecast("cheat", "attic", now - HOUR, values, STEP),
            Forecast("fair", "attic", now, values, STEP),
        ]
        flood(broker, map(message, [*facts, Reading("attic", now, {"temperature": 20})]))
        service.wait_for_messages(3 * count)

    def late_points():
        rows = service.scores(scope="fleet", window="24h", variable="temperature")["scores"]
        return {row["model"]: row["late"] for row in rows if row["horizon"] is None}

    for tick in range(4):
        send(tick, tick + 1)
    delays = [service.metric("forecast_delivery_delay_seconds", model=model) for model in ("cheat", "fair")]
    assert (delays, late_points()) == ([3600, 0], {"cheat": 2 * 12, "fair": 0})
    service.stop(how)
    service.configure(mqtt={"client_id": "fresh"})  # so that no message comes a second time
    service.start(program=clock.program)
    before = late_points()["cheat"]
    send(4, 1)
    assert late_points() == {"cheat": before + 12, "fair": 0}
