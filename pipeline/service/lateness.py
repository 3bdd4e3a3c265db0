"""Notices forecasters that are steadily behind, and marks the points that had passed when they arrived.

A forecast is behind if one of its points is already past on arrival. That is also true of a backfill or
a replay, but those come faster than real time. So a series (a model at a sensor) is steadily behind only
once three forecasts running were behind, and each came about as long after the last as it was issued.
"""

from msgspec import Struct

from pipeline.core.clock import DAY
from pipeline.core.facts import Forecast
from pipeline.settings import Limits

_STEADY = 3
_FASTEST_PACE = 2
"""Forecasts that arrive more than this many times as fast as they were issued are a backfill."""
_FORGET_AFTER = 400 * DAY


class Streak(Struct, array_like=True, gc=False):
    """How many forecasts running were behind, and the last of them."""

    model: str
    sensor: str
    length: int
    issued: int
    arrived: int


class Lateness:
    def __init__(self, limits: Limits, streaks: list[Streak]) -> None:
        """`streaks` are those of the last run, so that late forecasts are still marked after a restart."""
        self.delays: dict[str, int] = {}
        """By model, from the issue time of its latest live forecast to its arrival."""
        self.has_changed = False
        """Whether a streak's length has changed since this was last cleared."""
        self._limits = limits
        self._streaks = {(streak.model, streak.sensor): streak for streak in streaks}

    def judge(self, forecast: Forecast, arrived: int) -> None:
        """For a forecast that came live, with an issue time of its own. Sets its `late_before`."""
        issued = forecast.issued
        assert issued is not None
        key = forecast.model, forecast.sensor
        streak = self._streaks.get(key)
        if streak and issued < streak.issued <= arrived:
            return  # a backfill beside the live forecasts
        self._note_delay(forecast.model, arrived - issued)
        if streak and issued == streak.issued:
            pass  # another part of the same forecast
        elif not _has_past_points(forecast, issued, arrived):
            if streak and issued <= arrived:
                del self._streaks[key]
                self.has_changed = True
            return
        elif streak:
            self._extend(streak, issued, arrived)
        elif len(self._streaks) < self._limits.sensors:
            self._streaks[key] = Streak(*key, 1, issued, arrived)
            self.has_changed = True
        if streak and streak.length == _STEADY:
            forecast.late_before = arrived

    def streaks(self, now: int) -> list[Streak]:
        """What to save. The series that fell silent long ago are forgotten."""
        self._streaks = {key: one for key, one in self._streaks.items() if one.arrived > now - _FORGET_AFTER}
        return list(self._streaks.values())

    def _extend(self, streak: Streak, issued: int, arrived: int) -> None:
        is_own_pace = 0 < issued - streak.issued <= _FASTEST_PACE * (arrived - streak.arrived)
        length = min(streak.length + 1, _STEADY) if is_own_pace else 1
        self.has_changed |= length != streak.length
        streak.length, streak.issued, streak.arrived = length, issued, arrived

    def _note_delay(self, model: str, delay: int) -> None:
        # This bounds the memory, since refused models pass here too. The others are soon noted again.
        if model not in self.delays and len(self.delays) >= 2 * self._limits.models:
            self.delays = {}
        self.delays[model] = delay


def _has_past_points(forecast: Forecast, issued: int, arrived: int) -> bool:
    if forecast.times is None:
        return issued + forecast.step <= arrived
    return min(forecast.times) <= arrived and any(issued < time <= arrived for time in forecast.times)
