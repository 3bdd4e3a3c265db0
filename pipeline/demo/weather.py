"""The extract in weather.csv, as a loop of whole days. Hours count from its first midnight, UTC."""

from importlib.resources import files

import numpy as np

from pipeline.core.arrays import Floats

AIRPORTS = ("newark", "jfk", "laguardia")
VARIABLES = ("temperature", "humidity")
CREDIT = "Real readings of New York's airports in summer 2013 (nycflights13, CC0), shifted to recent dates."


class Weather:
    def __init__(self) -> None:
        lines = files(__package__).joinpath("weather.csv").read_text().splitlines()
        table = np.genfromtxt(lines, delimiter=",")[:, 1:]
        last_known = np.maximum.accumulate(np.arange(len(table))[:, None] * ~np.isnan(table))
        shape = len(table), len(AIRPORTS), len(VARIABLES)
        self._measured = table.reshape(shape)
        self._filled = np.take_along_axis(table, last_known, axis=0).reshape(shape)

    def reading(self, airport: int, hour: int) -> Floats:
        """A value for each variable; NaN where the station sent none."""
        values: Floats = self._measured[hour % len(self._measured), airport]
        return values

    def past(self, airport: int, hour: int, length: int) -> Floats:
        """So many hours that end with this one, shaped (hours, variables). A gap repeats the last value."""
        return self._filled[:, airport].take(np.arange(hour + 1 - length, hour + 1), axis=0, mode="wrap")
