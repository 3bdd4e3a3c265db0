"""A real process meets a full disk, a jumping clock, its own failure and signals."""

import signal
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress

import pytest

from pipeline.core.clock import DAY, MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.support.faults import (
    DROPPED,
    MESSAGES,
    ShiftedClock,
    flood,
    limit_files,
    needs_prlimit,
    rigged,
    stored_temperatures,
)
from tests.support.machine import wait_for
from tests.support.service import COMMAND, message
from tests.support.weather import history

FULL = (503, "cannot write to the data folder (disk full?); messages are not acknowledged\n")
WRITABLE = "forecast_monitor_store_writable"
FOR_EVER = (
    "import sys, time\ndef for_ever(*_, **__):\n    print('stalled', file=sys.stderr)\n    time.sleep(999)\n"
)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_restores_the_windows_and_a_pending_forecast_still_pairs(broker, service, how):
    now, service = wall_time(), service.start()
    facts = [
        *history(),
        Forecast("lstm", "shed", now - 6 * MINUTE, {"temperature": [21.0, 22.0]}, 5 * MINUTE),
    ]
    flood(broker, map(message, facts))
    service.wait_for_messages(len(facts))
    assert service.stop(how) == (0 if how == signal.SIGTERM else -9)
    service.configure(windows=["2h"], variables={"temperature": {"threshold": 0.4}})
    service.start().assert_scores(facts)
    facts.append(Reading("shed", now - MINUTE, {"temperature": 20}))
    flood(broker, [message(facts[-1])])
    service.wait(lambda: service.metric("forecast_mae_celsius", sensor="shed") == 1)
    service.assert_scores(facts)


@needs_prlimit
@pytest.mark.parametrize(
    "ending", ["room is made", pytest.param("it is killed", marks=pytest.mark.mosquitto)]
)
def test_a_full_disk_shows_and_loses_nothing(broker, service, ending):
    facts = history(ticks=200)
    service.start()
    flood(broker, map(message, facts[:200]))
    service.wait_for_messages(200)
    limit_files(service, 8192)
    flood(broker, map(message, facts[200:]))
    service.wait(lambda: service.get("/readyz") == FULL)
    assert (service.get("/healthz")[0], service.metric(WRITABLE), service.metric(MESSAGES)) == (200, 0, 200)
    service.assert_scores(facts[:200])
    if ending == "it is killed":
        service.stop(signal.SIGKILL)
        # There is room for SQLite's index of its log, but none in the log.
        program = rigged("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (32768, -1))")
        service.start(ready=False, program=program)
        service.wait(lambda: service.get("/readyz") == FULL)
        service.wait(lambda: service.metric("forecast_monitor_mqtt_connected"))
        service.assert_scores(facts[:200])
    limit_files(service)
    service.wait_until_ready()
    service.wait(lambda: service.metric(MESSAGES, outcome="accepted") == (800 if "room" in ending else 600))
    assert service.metric(WRITABLE) == 1
    service.assert_scores(facts)


def test_a_clock_that_jumps_ahead_with_its_senders_deletes_nothing(broker, service, tmp_path):
    clock, jump = ShiftedClock(tmp_path), 3650 * DAY
    service.start(program=clock.program)
    flood(broker, map(message, facts := history()))
    service.wait_for_messages(len(facts))
    service.stop()
    service.start(program=clock.program)
    clock.shift(jump)

    def is_heard_live():
        stamped = "sensors/neighbour", {"time": wall_time() + jump, "temperature": 20}
        flood(broker, [stamped, ("sensors/bare", {"temperature": 20})])
        return service.metric("forecast_last_reading_timestamp_seconds", sensor="bare")

    service.wait(is_heard_live)
    assert service.scores()["scores"] == []
    clock.shift(0)
    service.assert_scores(facts)
    clock.shift(jump)
    service.stop()
    service.start(program=clock.program).stop()
    service.start().assert_scores(facts)


@pytest.mark.mosquitto
@pytest.mark.parametrize("part", ["loader.core.Loader._load_or_set_aside", "service.intake.Intake.receive"])
def test_a_failure_of_ingestion_ends_the_process_and_loses_nothing(broker, service, part):
    fail = "lambda _, messages, *__, **___: messages and 1 / 0"
    code = f"import pipeline.{part.rsplit('.', 2)[0]}\npipeline.{part} = {fail}"
    service.start(program=rigged(code))
    flood(broker, map(message, facts := history(ticks=10)))
    assert service.process.wait(60) == 1
    assert "ZeroDivisionError" in service.log.read_text()
    service.start()
    flood(broker, [("sensors/last", {"time": wall_time(), "temperature": 20})])
    service.wait(lambda: service.metric("forecast_last_reading_timestamp_seconds", sensor="last"))
    service.assert_scores(facts)


def stall_a_query(service, more=""):
    code = f"{FOR_EVER}import pipeline.web.metrics\npipeline.web.metrics.Scrape.take = for_ever\n{more}"
    service.start(program=rigged(code))

    def ask():
        with suppress(OSError):
            service.get("/metrics")

    threading.Thread(target=ask, daemon=True).start()
    service.wait(lambda: "stalled" in service.log.read_text())


def test_a_query_that_hangs_neither_stops_storing_nor_passes_for_health_nor_delays_the_exit(broker, service):
    stall_a_query(service, "pipeline.service.monitor._STUCK_SECONDS = 1.5")
    flood(broker, map(message, facts := history(ticks=10)))
    flood(broker, [("sensors/last", {"time": wall_time(), "temperature": 20})])
    service.wait(lambda: stored_temperatures(service, "last"), "the last message to be stored")
    service.wait(lambda: service.get("/healthz") == (503, "ingestion has stopped\n"))
    assert service.stop() == 0
    broker.stop()
    service.start(ready=False)
    service.wait(lambda: service.get("/api/scores")[0] == 200)
    service.assert_scores(facts)


def test_during_a_restore_messages_are_stored_and_sigterm_is_clean(broker, service):
    code = f"{FOR_EVER}import pipeline.loader\npipeline.loader.Loader.restore = for_ever"
    service.start(ready=False, program=rigged(code))
    service.wait(lambda: "stalled" in service.log.read_text())
    assert service.get("/readyz") == (503, "restoring the stored data\n")
    assert (service.get("/api/scores")[0], service.metric("forecast_monitor_ready")) == (503, 0)

    def is_stored():
        flood(broker, [("sensors/early", {"time": wall_time(), "temperature": 20})])
        return stored_temperatures(service, "early")

    service.wait(is_stored, "a message to be stored")
    assert service.stop() == 0
    assert "Traceback" not in service.log.read_text()


def test_sigterm_is_clean_while_the_broker_does_not_answer(new_service):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        service = new_service(f"mqtts://127.0.0.1:{mute.getsockname()[1]}").start(ready=False)
        with wait_for(mute.accept)[0]:
            assert service.stop() == 0
    assert service.log.read_text().endswith("stopped\n")


def test_a_message_that_makes_the_engine_fail_is_counted_and_stops_no_start(broker, service):
    failing = rigged(
        "from pipeline.engine import Engine\n"
        "add = Engine.add_readings\n"
        "Engine.add_readings = lambda *given: 1 / 0 if 'poison' in given[1].sensor.texts else add(*given)"
    )
    facts = history(ticks=10)
    service.start(program=failing)
    flood(broker, map(message, [*facts[:5], Reading("poison", wall_time(), {"temperature": 1}), *facts[5:]]))
    service.wait_for_messages(len(facts) + 1)
    assert service.metric(DROPPED, reason="set_aside") == 1
    service.stop(signal.SIGKILL)
    service.start(program=failing).assert_scores(facts)


def test_an_export_whose_reader_pauses_lets_the_log_be_reused(broker, service):
    service.start()
    flood(broker, map(message, facts := history(ticks=200)))
    service.wait_for_messages(len(facts))
    arguments = [*COMMAND, "export", "pairs", "-c", service.config]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as export:
        assert export.stdout.readline().startswith(b"model,")
        flood(broker, [("sensors/later", {"temperature": 20, "time": wall_time()})])
        service.wait_for_messages(len(facts) + 1)
        with closing(sqlite3.connect(service.data_dir / "monitor.db")) as database:
            is_blocked, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        assert (is_blocked, export.poll()) == (0, None)
        export.stdout.read()
    assert export.returncode == 0
