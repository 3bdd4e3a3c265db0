"""The front of the insights. Every answer is a function of the engine's facts and of `now`.

What is kept between calls only saves work. Not thread-safe, and only one `Insights` may watch an engine.
"""

from collections.abc import Collection, Sequence
from operator import attrgetter

from pipeline.core.clock import DAY, Duration
from pipeline.core.work import Work, finish
from pipeline.engine import Engine, ForecastShard, SensorShard
from pipeline.insight.alarm import ErrorHistory
from pipeline.insight.comparison import PairedComparison
from pipeline.insight.diagnosis import diagnose
from pipeline.insight.faults import SensorHistory
from pipeline.insight.hourly_readings import LOOK_BACK
from pipeline.insight.results import Alarm, Comparison, Diagnosis, Episode, Fault, Findings


class Insights:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sensors: dict[SensorShard, SensorHistory] = {}
        self._errors: dict[ForecastShard, ErrorHistory] = {}
        self._comparisons: dict[tuple[str, Duration | None], PairedComparison] = {}

    def diagnoses(self, now: int) -> list[Diagnosis]:
        return finish(diagnose(self._engine, self._models(), now))

    def findings(
        self,
        now: int,
        windows: Sequence[Duration | None] | None = None,
        *,
        alarms: bool = True,
        diagnoses: list[Diagnosis] | None = None,
        comparisons: list[Comparison] | None = None,
    ) -> Findings:
        """Every answer. The windows, by default those of the settings, are for the comparisons.

        A caller that already has the `diagnoses` or the `comparisons` passes them in.
        """
        return finish(self.survey(now, windows, alarms=alarms, diagnoses=diagnoses, comparisons=comparisons))

    def survey(
        self,
        now: int,
        windows: Sequence[Duration | None] | None = None,
        *,
        alarms: bool = True,
        diagnoses: list[Diagnosis] | None = None,
        comparisons: list[Comparison] | None = None,
    ) -> Work[Findings]:
        """The findings, with pauses in which the engine may change. The next survey takes that in."""
        if diagnoses is None:
            diagnoses = yield from diagnose(self._engine, self._models(), now)
        if comparisons is None:
            comparisons = yield from self._compare(now, windows or self._engine.settings.windows)
        return (
            yield from self.update(Findings(now, [], [], [], [], comparisons, diagnoses), now, alarms=alarms)
        )

    def update(self, findings: Findings, now: int, *, alarms: bool = True) -> Work[Findings]:
        """A cheaper survey: alarms and faults are new, and the rest is that of the earlier findings."""
        states, episodes, faults = yield from self._review(now, self._models() if alarms else [])
        present = [fault for fault in faults if fault.end is None]
        return Findings(now, states, episodes, present, faults, findings.comparisons, findings.diagnoses)

    def compare(
        self,
        start: int,
        end: int,
        window: Duration | None = None,
        models: Collection[str] | None = None,
        sensors: Collection[str] | None = None,
    ) -> Work[list[Comparison]]:
        """Challengers against the champion over any range of valid time, or a window that ends with it."""
        engine, found = self._engine, []
        unretired = [model for model in engine.all_models if not engine.settings.model(model).retired]
        for model in sorted(models or unretired):
            if (champion := engine.settings.champion) is not None and model != champion:
                found += yield from PairedComparison(engine, model, champion, window, sensors).compare(
                    end, start
                )
        return found

    def _models(self) -> list[str]:
        return [model for model in self._engine.models if not self._engine.settings.model(model).retired]

    def _origin(self, look_back: int) -> int:
        """Where history starts. It moves in leaps of some days, since each means judging all days again."""
        leap = max(self._engine.settings.active_period // DAY // 7, 1) * DAY
        return -(-(self._engine.cutoff + look_back) // leap) * leap

    def _compare(self, now: int, windows: Sequence[Duration | None]) -> Work[list[Comparison]]:
        champion, models = self._engine.settings.champion, self._models()
        self._comparisons = {
            key: comparison for key, comparison in self._comparisons.items() if key[0] in models
        }
        found: list[Comparison] = []
        for model in models:
            for window in windows:
                if champion is not None and model != champion:
                    fresh = PairedComparison(self._engine, model, champion, window)
                    found += yield from self._comparisons.setdefault((model, window), fresh).compare(now)
        return found

    def _review(self, now: int, models: list[str]) -> Work[tuple[list[Alarm], list[Episode], list[Fault]]]:
        engine = self._engine
        held = {shard for model in engine.models for shard in engine.forecast_shards(model)}
        self._errors = {shard: errors for shard, errors in self._errors.items() if shard in held}
        # Everything is rewound at one moment, so that errors are never judged beside outdated readings.
        shards, watched = engine.sensor_shards(), []
        for shard in shards:
            sensors = self._sensors.setdefault(shard, SensorHistory(shard, engine.settings))
            sensors.rewind(shard.changed_from(Insights), self._origin(LOOK_BACK), now, len(shard.names))
        for model in models:
            reaches = [forecasts.reach() for forecasts in engine.forecast_shards(model)]
            back, ahead = map(max, zip(*reaches, strict=True))
            for forecasts in engine.forecast_shards(model):
                fresh = ErrorHistory(engine, forecasts, self._sensors[forecasts.sensors])
                errors = self._errors.setdefault(forecasts, fresh)
                # An hour is judged once every reading that may be an observation in it is due.
                origin, until = self._origin(max(back, LOOK_BACK)), now - ahead
                errors.rewind(forecasts.changed_from(Insights), origin, until, len(forecasts.sensors.names))
                watched.append((errors, ahead))

        alarms: list[Alarm] = []
        episodes: list[Episode] = []
        faults: list[Fault] = []
        for shard in shards:
            faults += yield from self._sensors[shard].faults(now)
        for errors, delay in watched:
            states, intervals = yield from errors.answers(delay)
            alarms += states
            episodes += intervals
        alarms.sort(key=attrgetter("model", "sensor", "variable"))
        episodes.sort(key=attrgetter("model", "sensor", "variable", "start"))
        faults.sort(key=attrgetter("sensor", "variable", "fault", "start"))
        return alarms, episodes, faults
