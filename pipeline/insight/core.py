"""The front of the insights. Every answer is a function of the engine's facts and of `now`.

What is kept between calls only saves work. Not thread-safe, and only one `Insights` may cusum an engine.
"""

from collections.abc import Sequence
from operator import attrgetter

from pipeline.core.clock import DAY, Duration
from pipeline.engine import Engine
from pipeline.engine.model_shard import ModelShard
from pipeline.engine.shard import Shard
from pipeline.insight.alarm import ErrorHistory
from pipeline.insight.comparison import PairedComparison
from pipeline.insight.diagnosis import diagnose
from pipeline.insight.faults import SensorHistory
from pipeline.insight.hourly_readings import LOOK_BACK
from pipeline.insight.results import Alarm, Comparison, Diagnosis, Episode, Fault, Findings
from pipeline.insight.work import Work, finish, reach


class Insights:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sensors: dict[Shard, SensorHistory] = {}
        self._errors: dict[ModelShard, ErrorHistory] = {}
        self._comparisons: dict[tuple[str, Duration | None], PairedComparison] = {}

    def alarms(self, now: int) -> list[Alarm]:
        """The state of each model, sensor and variable. One that is still learning is left out."""
        return finish(self._review(now, self._models()))[0]

    def episodes(self, now: int) -> list[Episode]:
        return finish(self._review(now, self._models()))[1]

    def faults(self, now: int) -> list[Fault]:
        """The faults that are present."""
        return [fault for fault in self.fault_episodes(now) if fault.end is None]

    def fault_episodes(self, now: int) -> list[Fault]:
        return finish(self._review(now, []))[2]

    def comparisons(self, now: int, window: Duration | None = None) -> list[Comparison]:
        """Each challenger against the champion, if one is set. The window None holds all up to `now`."""
        return finish(self._compare(now, [window]))

    def diagnoses(self, now: int) -> list[Diagnosis]:
        return finish(diagnose(self._engine, self._models(), now))

    def findings(
        self,
        now: int,
        windows: Sequence[Duration | None] | None = None,
        *,
        alarms: bool = True,
        diagnoses: list[Diagnosis] | None = None,
    ) -> Findings:
        """Every answer. The windows, by default those of the settings, are for the comparisons.

        A caller that already has the `diagnoses` passes them in.
        """
        return finish(self.survey(now, windows, alarms=alarms, diagnoses=diagnoses))

    def survey(
        self,
        now: int,
        windows: Sequence[Duration | None] | None = None,
        *,
        alarms: bool = True,
        diagnoses: list[Diagnosis] | None = None,
    ) -> Work[Findings]:
        """The findings, with pauses in which the engine may change. The next survey takes that in."""
        if diagnoses is None:
            diagnoses = yield from diagnose(self._engine, self._models(), now)
        comparisons = yield from self._compare(now, windows or self._engine.settings.windows)
        return (
            yield from self.update(Findings(now, [], [], [], [], comparisons, diagnoses), now, alarms=alarms)
        )

    def update(self, findings: Findings, now: int, *, alarms: bool = True) -> Work[Findings]:
        """A cheaper survey: alarms and faults are new, and the rest is that of the earlier findings."""
        states, episodes, faults = yield from self._review(now, self._models() if alarms else [])
        present = [fault for fault in faults if fault.end is None]
        return Findings(now, states, episodes, present, faults, findings.comparisons, findings.diagnoses)

    def _models(self) -> list[str]:
        return [model for model in self._engine.models if not self._engine.settings.model(model).retired]

    def _origin(self, look_back: int) -> int:
        """Where history starts. It moves in leaps of some days, since each means judging all days again."""
        leap = max(self._engine.settings.retention // DAY // 7, 1) * DAY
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
        held = {model_shard for model in engine.models for model_shard, _ in engine.model_shards(model)}
        self._errors = {
            model_shard: errors for model_shard, errors in self._errors.items() if model_shard in held
        }
        # Everything is rewound at one moment, so that errors are never judged beside outdated readings.
        shards, watched = list(engine.sensors.shards), []
        for shard in shards:
            sensors = self._sensors.setdefault(shard, SensorHistory(shard, engine.settings))
            sensors.rewind(sensors.changed_from(), self._origin(LOOK_BACK), now, len(shard.names))
        for model in models:
            back, ahead = reach(engine, model)
            for model_shard, _ in engine.model_shards(model):
                fresh = ErrorHistory(engine, model_shard, self._sensors[model_shard.shard])
                errors = self._errors.setdefault(model_shard, fresh)
                # An hour is judged once every reading that may be a truth in it is due.
                origin, until = self._origin(max(back, LOOK_BACK)), now - ahead
                errors.rewind(model_shard.changed_from(Insights), origin, until, len(model_shard.shard.names))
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
