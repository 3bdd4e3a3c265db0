"""The entry point of the insights. Every answer is a function of the engine's facts and of `now`.

What is kept between calls only saves work. Not thread-safe, and only one `Insights` may watch an engine.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pipeline.core.clock import DAY, Duration
from pipeline.core.work import Work, finish
from pipeline.engine import Engine, SensorShard
from pipeline.insight.comparison import PairedComparison
from pipeline.insight.diagnosis import diagnose
from pipeline.insight.results import Comparison, Diagnosis, Findings
from pipeline.insight.shard_findings import (
    ShardHistories,
    add_corrections,
    copy_corrections,
    findings_of,
    watched_shards,
)


class Insights:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._histories: dict[SensorShard, ShardHistories] = {}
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
        return finish(self.compute(now, windows, alarms=alarms, diagnoses=diagnoses, comparisons=comparisons))

    def compute(
        self,
        now: int,
        windows: Sequence[Duration | None] | None = None,
        *,
        alarms: bool = True,
        diagnoses: list[Diagnosis] | None = None,
        comparisons: list[Comparison] | None = None,
    ) -> Work[Findings]:
        """Like `findings`, but it pauses. What the engine gains in a pause counts from the next call on."""
        if diagnoses is None:
            diagnoses = yield from diagnose(self._engine, self._models(), now)
        if comparisons is None:
            comparisons = yield from self._compare(now, windows or self._engine.settings.windows)
        found = yield from self.update(
            Findings(now, [], [], [], [], comparisons, diagnoses), now, alarms=alarms
        )
        return (yield from add_corrections(self._engine, found))

    def update(self, findings: Findings, now: int, *, alarms: bool = True) -> Work[Findings]:
        """Cheaper than `compute`: only the alarms and faults are new, and the rest comes from `findings`."""
        engine, by_shard = self._engine, []
        forecasts, origin = watched_shards(engine, engine.models if alarms else []), self._origin()
        for shard in engine.sensor_shards():
            if shard not in self._histories:
                self._histories[shard] = ShardHistories(engine, shard)
            by_shard.append((yield from self._histories[shard].current(forecasts, origin, now)))
        found = replace(
            findings_of(by_shard, now), comparisons=findings.comparisons, diagnoses=findings.diagnoses
        )
        return copy_corrections(found, findings.fault_episodes)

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
                comparison = PairedComparison(engine, model, champion, window, sensors, once=True)
                found += yield from comparison.compare(end, start)
        return found

    def _models(self) -> list[str]:
        return [model for model in self._engine.models if not self._engine.settings.model(model).retired]

    def _origin(self) -> int:
        """The midnight at which history starts. It moves seldom, since all days are then judged again."""
        interval = max(self._engine.settings.active_period // DAY // 7, 1) * DAY
        return -(-self._engine.cutoff // interval) * interval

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
