import time

from pipeline.core.clock import wall_time
from tests.support.service import Service


def test_a_probe_keeps_its_name_across_a_restart(broker, tmp_path):
    outside, inside = {"DS18B20": {"Id": "A", "Temperature": 3}}, {"AM2301": {"Temperature": 20}}
    with Service(tmp_path, broker.url, readings=[{"format": "tasmota"}]) as service:
        broker.publish([("tele/shed/SENSOR", outside | inside)])
        service.wait_for_messages(1)
        service.stop()
        service.start()
        broker.publish([("tele/shed/SENSOR", outside)])
        service.wait_for_messages(1)
        assert service.metric("forecast_last_reading_timestamp_seconds", sensor="shed/DS18B20")
        assert not service.metric("forecast_last_reading_timestamp_seconds", sensor="shed")


def test_unavailable_ends_a_held_value_and_a_null_is_due(broker, service):
    service.configure(readings=[{"format": "home-assistant"}])
    service.start()
    messages = 0

    def state(payload):
        nonlocal messages
        broker.publish([("ha/sensor/study_temperature/state", payload)])
        service.wait_for_messages(messages := messages + 1)
        time.sleep(0.01)
        return wall_time()

    issued = wall_time()
    times = [state("15.0"), state("15.0"), state("unavailable"), state("16.0")]
    broker.publish(
        [("forecasts/m/study", {"issued": issued, "time": times, "temperature": [16, None, 99, 17]})]
    )
    service.wait_for_messages(messages := messages + 1)
    state("16.0")
    service.stop()
    service.start()
    rows = service.scores(sensor="study", window="24h", variable="temperature")["scores"]
    (row,) = [row for row in rows if row["horizon"] is None]
    assert [row[key] for key in ("due", "pairs", "nonfinite", "bias")] == [4, 2, 1, 1]
    assert "dropped" not in service.log.read_text()
