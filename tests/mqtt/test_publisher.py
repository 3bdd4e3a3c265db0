"""What `Publisher` sends through a broker, as the monitor's decoder reads it."""

import re
import subprocess
import sys
from datetime import datetime, timedelta
from queue import Queue

import numpy as np
import pandas as pd
import polars as pl
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from pipeline import Publisher
from pipeline.core.batches import Forecasts
from pipeline.core.clock import MINUTE, Moment, wall_time
from pipeline.decode import Decoder
from pipeline.settings import Settings
from tests.support.broker import Mosquitto
from tests.support.machine import ROOT

ISSUED = "2026-01-02T10:00Z"
TIMES = pd.date_range("2026-01-02 11:10", periods=2, freq="10min", tz="Europe/Berlin")
ARRAY = np.array([[21.5, 47], [21.6, 46]])
SWAPPED = {"humidity": [47, 46], "temperature": [21.5, 21.6]}
FRAME = pd.DataFrame(SWAPPED, TIMES)


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """A publisher, a function that gives the next fact that reached the broker, and the broker's port."""
    arrived = Queue()

    def received():
        message = arrived.get(timeout=30)
        decoded = Decoder(Settings()).decode(message.topic, message.payload, wall_time())
        assert decoded.drops == []
        return decoded.facts[0]

    with Mosquitto(tmp_path_factory.mktemp("broker")) as broker, Publisher(broker.url) as publisher:
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = client.on_message = lambda _client, _data, what, *_: arrived.put(what)
        client.connect("127.0.0.1", broker.port)
        client.subscribe("#", 1)
        client.loop_start()
        arrived.get(timeout=30)
        yield publisher, received, broker.port
        client.disconnect()
        client.loop_stop()


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (FRAME, {}),
        (FRAME, {"step": TIMES.freq, "issued": pd.Timestamp(ISSUED)}),
        (FRAME.tz_convert(None).to_period(), {}),
        (FRAME.set_index(TIMES.astype(str)), {}),
        (FRAME.shift(1, "D"), {"times": TIMES}),
        (FRAME.reset_index(names="time"), {}),
        (pl.DataFrame(SWAPPED | {"time": TIMES.to_pydatetime().tolist()}), {}),
        (pl.DataFrame(SWAPPED), {"step": timedelta(minutes=10)}),
        (pd.DataFrame(SWAPPED), {"step": "10min", "issued": datetime(2026, 1, 2, 10)}),
        (pd.DataFrame(ARRAY, TIMES), {}),
        (ARRAY, {"step": np.timedelta64(10, "m"), "issued": np.datetime64("2026-01-02T10", "ns")}),
        (ARRAY, {"times": TIMES.tz_convert(None).to_numpy()}),
        (ARRAY[None], {"times": ["2026-01-02T10:10Z", "2026-01-02 11:20+01:00"]}),
    ],
)
def test_every_form_of_one_forecast(link, values, options):
    publisher, received, _ = link
    publisher.forecast("lstm", "attic", values, quantiles={0.9: values}, **{"issued": ISSUED} | options)
    fact = received()
    assert (fact.issued, fact.values) == (Moment(ISSUED), SWAPPED)
    assert fact.quantiles == {name: {0.9: column} for name, column in SWAPPED.items()}
    assert Forecasts.of([fact], SWAPPED).lead().tolist() == [10 * MINUTE, 20 * MINUTE]


def test_a_series_is_one_variable(link):
    publisher, received, _ = link
    publisher.forecast("lstm", "attic", FRAME["humidity"], issued=ISSUED)
    assert received().values == {"humidity": [47, 46]}


@pytest.mark.parametrize(
    "values", [[21.5, 47], FRAME.iloc[0], dict(FRAME.iloc[0]), FRAME[:1], pd.Series([21.5, 47])]
)
def test_every_form_of_one_reading(link, values):
    publisher, received, _ = link
    publisher.reading("attic", values, ISSUED)
    fact = received()
    assert (fact.time, fact.values) == (Moment(ISSUED), {"temperature": 21.5, "humidity": 47})


@pytest.mark.parametrize(
    ("values", "options", "error"),
    [
        (FRAME, {"quantiles": {10: FRAME, 90: FRAME}}, "between 0 and 1"),
        (FRAME, {"quantiles": {0.1: FRAME[::-1]}}, "other rows"),
        (FRAME, {"quantiles": {0.1: ARRAY[:1]}}, "other rows"),
        (FRAME.set_axis(["rh", "temp"], axis=1), {}, "'rh' is none of"),
        (FRAME.set_axis([TIMES[0], pd.NaT]), {}, "NaT is not a time"),
        (FRAME[:0], {}, "one or more rows"),
        (ARRAY, {}, "give step or times"),
        (ARRAY, {"times": TIMES[:1]}, "1 times for 2 rows"),
        (ARRAY, {"step": "1M"}, "not a duration"),
        (ARRAY, {"step": 0}, "longer than 0"),
        (ARRAY, {"step": "5m", "issued": "01/02/2026"}, "not a time"),
    ],
)
def test_what_would_be_misread_is_refused(link, values, options, error):
    with pytest.raises(ValueError, match=error):
        link[0].forecast("lstm", "attic", values, **options)


def test_the_manuals_recipes(link):
    _, received, port = link
    plain, own, *_ = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    without_us = "import sys; sys.modules.update(pipeline=None, numpy=None)\n"
    subprocess.run(
        [sys.executable, "-c", without_us + plain.replace("1883", str(port))], check=True, timeout=60
    )
    assert received().values == {"temperature": [21.5, 21.6]}
    exec(own.replace("1883", str(port)))
    assert (received().step, received().values) == (10 * MINUTE, {"temperature": 21.4})
