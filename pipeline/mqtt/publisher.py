"""For forecasters: publishes arrays and DataFrames in the monitor's own message format."""

import json
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pipeline.mqtt.client import V311, connect, new_client
from pipeline.mqtt.payloads import Step, TableLike, Time, by_variable, duration, stamp
from pipeline.settings import Mqtt


class Publisher:
    """Each call returns once the broker has the message, and raises OSError if it does not get there.

        with Publisher("mqtt://127.0.0.1:1883") as publisher:
            publisher.forecast("lstm", "attic", y_pred, step="5m")

    For TLS or a password file, pass `load_settings(file).mqtt` in place of the URL.
    """

    def __init__(
        self,
        broker: str | Mqtt = "mqtt://127.0.0.1:1883",
        variables: Sequence[str] = ("temperature", "humidity"),
        timeout: float = 10,
    ) -> None:
        settings = Mqtt(url=broker) if isinstance(broker, str) else broker
        self._variables, self._timeout = list(variables), timeout
        self._client = new_client(settings, protocol=V311 if settings.protocol == "auto" else None)
        answered = threading.Event()
        reasons: list[Any] = []

        def on_connect(*details: Any) -> None:
            reasons[:] = [details[3]]
            answered.set()

        self._client.on_connect = on_connect
        connect(self._client, settings)
        self._client.loop_start()
        if not answered.wait(timeout) or reasons[0].is_failure:
            self.close()
            raise ConnectionError(
                f"the broker at {settings.address} said: {reasons[0] if reasons else 'nothing'}"
            )

    def forecast(
        self,
        model: str,
        sensor: str,
        values: TableLike,
        step: Step | None = None,
        issued: Time | None = None,
        *,
        times: Iterable[Time] | None = None,
        quantiles: Mapping[float, TableLike] | None = None,
        version: str | None = None,
    ) -> None:
        """`values`, and each quantile, is a DataFrame or an array shaped (steps, variables).

        The rows are valid at `times`, else at a frame's own times, else row i (from 1) at issued + i * step.
        `issued` is now, unless given.
        """
        columns, own_times = by_variable(values, self._variables)
        valid = own_times if times is None else [stamp(time) for time in times]
        rows = len(next(iter(columns.values())))
        if valid is None and step is None:
            raise ValueError("give step or times, or index the frame by time")
        if valid is not None and len(valid) != rows:
            raise ValueError(f"there are {len(valid)} times for {rows} rows")
        bands: dict[str, dict[float, list[float]]] = {}
        for level, table in (quantiles or {}).items():
            if not 0 < float(level) < 1:
                raise ValueError(f"a quantile level lies between 0 and 1, such as 0.1 or 0.9; got {level}")
            band, band_times = by_variable(table, self._variables)
            has_other_times = band_times not in (None, own_times, valid)
            for variable, column in band.items():
                if len(column) != len(columns.get(variable, ())) or has_other_times:
                    raise ValueError(f"the quantile {level} of {variable} has other rows than the forecast")
                bands.setdefault(variable, {})[float(level)] = column
        optional = {"time": valid, "quantiles": bands, "version": version}
        optional["step"] = None if step is None else duration(step)
        message = {"issued": stamp(issued), **columns} | {key: one for key, one in optional.items() if one}
        self._send(message, "forecasts", model, sensor)

    def reading(self, sensor: str, values: TableLike, time: Time | None = None) -> None:
        """`values` has a number for each variable: in their order, or by name."""
        is_labelled = hasattr(values, "keys") and not hasattr(values, "columns")
        if is_labelled and all(isinstance(name, str) for name in values.keys()):  # noqa: SIM118 (a Series)
            values = {name: [value] for name, value in values.items()}
        elif not hasattr(values, "columns"):
            values = np.reshape(np.asarray(values), (1, -1))
        columns, times = by_variable(values, self._variables)
        if any(len(column) != 1 for column in columns.values()):
            raise ValueError("a reading is one row")
        message = {"time": times[0] if times and time is None else stamp(time)}
        self._send(message | {name: column[0] for name, column in columns.items()}, "sensors", sensor)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, message: dict[str, Any], root: str, *names: str) -> None:
        if not all(names) or set("".join(names)) & set("/+#"):
            raise ValueError(f"a name in a topic cannot be empty or hold / + #: {names}")
        # The standard encoder keeps NaN, which must show in the scores; others write it as null.
        sent = self._client.publish("/".join([root, *names]), json.dumps(message), qos=1)
        try:
            sent.wait_for_publish(self._timeout)
        except RuntimeError as error:
            raise ConnectionError(str(error)) from None
        if not sent.is_published():
            raise TimeoutError("the broker did not confirm the message")
