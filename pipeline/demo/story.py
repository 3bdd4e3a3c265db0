"""What is published in each hour of the replay. The same hour always gives the same messages."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.clock import HOUR, format_time
from pipeline.demo.forecasters import LEVELS, MEMORY, TRAINING, Ridge, seasonal
from pipeline.demo.weather import AIRPORTS, VARIABLES, Weather


class Release(NamedTuple):
    """A deployment of `ridge`."""

    hour: int
    version: str
    hours_behind: int = 0
    news: str = ""


FIRST_RELEASE = Release(0, "1.0")


class Story:
    def __init__(self, origin: int, releases: Sequence[Release] = (FIRST_RELEASE,)) -> None:
        """`origin` is the time of hour 0, a midnight."""
        self.origin, self.releases = origin, releases
        self._weather = Weather()
        self._trained_at: int | None = None
        self._ridges: list[Ridge] = []

    def time_of(self, hour: int) -> int:
        return self.origin + hour * HOUR

    def hour_at(self, time: int) -> int:
        return (time - self.origin) // HOUR

    def messages(self, hours: range) -> Iterator[tuple[str, bytes]]:
        """A message for each topic and day, so that a month fits a stock broker's queue."""
        for start in hours[::24]:
            topics = defaultdict(list)
            for hour in range(start, min(start + 24, hours.stop)):
                for topic, body in self._hour(hour):
                    topics[topic].append(body)
            # Readings first, or for a moment a monitor could warn of forecasts for an unknown sensor.
            for topic, bodies in sorted(topics.items(), key=lambda item: not item[0].startswith("sensors/")):
                yield topic, json.dumps(bodies if len(bodies) > 1 else bodies[0]).encode()

    def _hour(self, hour: int) -> Iterator[tuple[str, dict[str, Any]]]:
        weather, time = self._weather, format_time(self.time_of(hour))
        release = [release for release in self.releases if release.hour <= hour][-1]
        header, believed = {"issued": time, "step": "1h"}, hour - release.hours_behind
        self._train(hour // 24 * 24)
        for number, (airport, ridge) in enumerate(zip(AIRPORTS, self._ridges, strict=True)):
            simple = seasonal(weather.past(number, hour, MEMORY))
            yield f"forecasts/seasonal/{airport}", header | _by_variable(simple)

            forecast = ridge.forecast(weather.past(number, believed, MEMORY), believed)
            bands = _by_variable(forecast + ridge.margins)
            quantiles = {name: dict(zip(LEVELS, band, strict=True)) for name, band in bands.items()}
            extras = {"quantiles": quantiles, "version": release.version}
            yield f"forecasts/ridge/{airport}", header | _by_variable(forecast) | extras

            if not np.isnan(reading := weather.reading(number, hour)).any():
                yield f"sensors/{airport}", {"time": time} | _by_variable(reading)

    def _train(self, midnight: int) -> None:
        if midnight != self._trained_at:
            pasts = (self._weather.past(number, midnight, TRAINING) for number in range(len(AIRPORTS)))
            self._trained_at, self._ridges = midnight, [Ridge(past, midnight) for past in pasts]


def _by_variable(values: Floats) -> dict[str, Any]:
    return {name: values[..., column].round(2).tolist() for column, name in enumerate(VARIABLES)}
