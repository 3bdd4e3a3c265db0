"""For forecasters: publishes arrays in the monitor's own message format."""

import json
import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pipeline.core.clock import Duration
from pipeline.mqtt.client import V311, connect, new_client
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
        values: ArrayLike,
        step: str | float | timedelta,
        issued: datetime | None = None,
        *,
        quantiles: Mapping[float, ArrayLike] | None = None,
        version: str | None = None,
    ) -> None:
        """`values`, and each quantile, is shaped (steps, variables).

        Row i (from 1) is valid at issued + i * step; `issued` is now, unless given.
        """
        length = Duration(step.total_seconds() if isinstance(step, timedelta) else step)
        message: dict[str, Any] = {"issued": _stamp(issued), "step": length.text, **self._by_variable(values)}
        for level, band in (quantiles or {}).items():
            for variable, column in self._by_variable(band).items():
                message.setdefault("quantiles", {}).setdefault(variable, {})[float(level)] = column
        self._send(message | ({"version": version} if version else {}), "forecasts", model, sensor)

    def reading(self, sensor: str, values: ArrayLike, time: datetime | None = None) -> None:
        """`values` has a number for each variable."""
        columns = self._by_variable(np.reshape(values, (1, -1)))
        self._send(
            {"time": _stamp(time)} | {name: column[0] for name, column in columns.items()}, "sensors", sensor
        )

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _by_variable(self, values: ArrayLike) -> dict[str, list[float]]:
        table = np.asarray(values, np.float64)
        table = table[:, None] if table.ndim == 1 and len(self._variables) == 1 else table
        table = table[0] if table.ndim == 3 and len(table) == 1 else table
        if table.shape[1:] != (len(self._variables),) or not table.size:
            raise ValueError(f"expected a column for each of {self._variables}, got the shape {table.shape}")
        return dict(zip(self._variables, table.T.tolist(), strict=True))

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


def _stamp(moment: datetime | None) -> str:
    """A naive time stays naive, so that the monitor reads it in its `timezone`."""
    return (moment or datetime.now(UTC)).isoformat()
