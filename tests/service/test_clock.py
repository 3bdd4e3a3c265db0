"""A real process under a clock that is wrong for a while."""

import signal

import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE, SECOND, wall_time
from tests.support.faults import DROPPED, MESSAGES, ShiftedClock, flood, stored_temperatures

LAST_READING = "forecast_last_reading_timestamp_seconds"
LONG_UP = (
    "import pipeline.mqtt.session as session\n"
    "real = session.uptime\n"
    "session.uptime = lambda: real() + 1_000_000_000\n"
)
"""After a run with this, the next one finds that the computer has rebooted."""


def six_hours_of_readings():
    now = wall_time()
    stamped = [("sensors/attic", {"time": now - n * 5 * MINUTE, "temperature": n}) for n in range(71, -1, -1)]
    return [message for one in stamped for message in (("sensors/bare", {"temperature": 20}), one)]


def wait_for_hold(service, times=1):
    service.wait(lambda: service.log.read_text().count("wait until the clock is corrected") == times)


@pytest.mark.mosquitto
@pytest.mark.parametrize("trouble", ["none", "a reboot", "a kill during the wait"])
def test_a_start_six_hours_behind_keeps_the_stamped_queue_and_dates_nothing_wrongly(
    broker, service, tmp_path, trouble
):
    before = ShiftedClock(tmp_path, code=LONG_UP * (trouble == "a reboot"))
    clock = ShiftedClock(tmp_path)
    clock.shift(-6 * HOUR)
    service.start(program=before.program).stop()
    flood(broker, six_hours_of_readings())
    service.start(program=clock.program)
    wait_for_hold(service)
    if trouble == "a kill during the wait":
        service.wait((service.data_dir / "held-messages").exists)
        service.stop(signal.SIGKILL)
        service.start(program=clock.program)
        wait_for_hold(service, 2)
    clock.shift(0)
    service.wait(lambda: stored_temperatures(service, "attic") == list(range(71, -1, -1)))
    service.wait(lambda: not (service.data_dir / "held-messages").exists())
    assert service.metric(DROPPED, reason="future") == 0
    assert service.metric(DROPPED, reason="unknown_time") >= 72
    assert stored_temperatures(service, "bare") == []


def test_after_a_reboot_a_live_reading_is_stamped_by_the_corrected_clock(broker, service, tmp_path):
    before, clock = ShiftedClock(tmp_path, code=LONG_UP), ShiftedClock(tmp_path)
    clock.shift(-6 * HOUR)
    service.start(program=before.program).stop()
    # A new session, so that there is no queue to catch up with.
    service.configure(mqtt={"client_id": "fresh"})
    service.start(program=clock.program)
    sent = wall_time()
    flood(broker, [("sensors/bare", {"temperature": 20})])
    service.wait((service.data_dir / "held-messages").exists)
    held = wall_time()
    clock.shift(0)
    stamp = service.wait(lambda: service.metric(LAST_READING, sensor="bare")) * SECOND
    assert sent - SECOND <= stamp <= held + SECOND


@pytest.mark.mosquitto
def test_a_sender_that_is_ahead_only_delays_the_others(broker, service, tmp_path):
    brief = "import pipeline.service.clock_hold as hold; hold._LONGEST_HOLD = 4000"
    service.start().stop()
    ahead = "sensors/ahead", {"time": wall_time() + HOUR, "temperature": 1}
    flood(broker, [ahead, ("sensors/bare", {"temperature": 2})])
    service.start(program=ShiftedClock(tmp_path, code=brief).program)
    service.wait_for_messages(2)
    assert "the clock has not changed" in service.log.read_text()
    assert (service.metric(DROPPED, reason="future"), stored_temperatures(service, "bare")) == (1, [2])


def test_a_clock_that_is_set_back_for_a_while_loses_no_stamped_reading(broker, service, tmp_path):
    service.start(program=(clock := ShiftedClock(tmp_path)).program)
    clock.shift(-DAY)
    flood(broker, [("sensors/attic", {"time": wall_time(), "temperature": 20})])
    wait_for_hold(service)
    clock.shift(0)
    service.wait(lambda: service.metric(MESSAGES, outcome="accepted"))


def test_one_reading_stamped_a_year_ahead_freezes_no_gauge(broker, service, tmp_path):
    service.start(program=(clock := ShiftedClock(tmp_path)).program)
    for count, shift in enumerate((0, 365 * DAY, 0), 1):
        clock.shift(shift)
        flood(broker, [("sensors/attic", {"temperature": count})])
        service.wait_for_messages(count)
    for _ in ("before a restart", "after it"):
        assert service.metric("forecast_observed_celsius", sensor="attic") == 3
        assert 0 <= wall_time() / SECOND - service.metric(LAST_READING, sensor="attic") < 200
        service.stop()
        service.start()
