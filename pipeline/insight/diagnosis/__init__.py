"""Mistakes in the set-up that keep forecasts from pairing, or make their pairs wrong.

`names`, `times` and `units` find a clue for each sensor, mostly in a `sample` of the newest points. Here
the clues of one cause become one diagnosis, with one sensor as its example and a remedy for them all.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.core.text import counted
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.insight.diagnosis.clue import Clue
from pipeline.insight.diagnosis.names import name_clues
from pipeline.insight.diagnosis.sample import Sample
from pipeline.insight.diagnosis.times import time_clues, zone_clues
from pipeline.insight.diagnosis.units import UnitSearch
from pipeline.insight.remedies import APPLY_TO_SERVICE, Rule, corrections_block
from pipeline.insight.results import Cause, Diagnosis

ADVICE: dict[Cause, str] = {
    "names_differ": "if they are one sensor, {apply}",
    "no_readings": "check its topic under `readings`. If it was only a test, {apply}",
    "clock_offset": "check the clock, and `timezone` in the source",
    "tolerance": (
        "set `pairing: {pairing}`, or `method: previous` with a long tolerance if it reports only changes"
    ),
    "late_reading": "a point is scored only by a reading near its own time, so keep the readings coming",
    "horizons": "in the settings, {setting}, and restart",
    "unit": (
        "to mend its values, stored and new, {apply}. "
        "If the sender changes its unit later, give the rule a 'to' with that time"
    ),
    "unused_correction": "check its names and times, or remove it",
}
_MOST_SENSORS = 50
"""In one block of corrections. The rest get theirs once that is applied."""


def diagnose(engine: Engine, models: list[str], now: int) -> Work[list[Diagnosis]]:
    clues = yield from name_clues(engine, models, now)
    forecasts = [shard for model in models for shard in engine.forecast_shards(model)]
    for sensors in engine.sensor_shards():
        clues += zone_clues(sensors, now)
        units = UnitSearch(engine.settings, sensors, now)
        for shard in (shard for shard in forecasts if shard.sensors is sensors):
            sample = Sample.of(engine, shard, now)
            clues += time_clues(engine, shard, sample, now)
            units.add(shard, sample)
            yield
        clues += yield from units.clues()
    found = [_diagnosis(engine, group) for group in _grouped(clues)]
    found += yield from _unused_corrections(engine, now)
    return sorted(found, key=lambda diagnosis: (diagnosis.model or "", diagnosis.cause))


def message_of(diagnosis: Diagnosis, advice: Mapping[Cause, str], how_to_apply: str) -> str:
    """What was seen, and then what to do."""
    apply = f"{how_to_apply}: `{diagnosis.corrections}`"
    text = f"{diagnosis.seen}; {advice[diagnosis.cause].format(apply=apply, **diagnosis.remedy)}."
    others = diagnosis.sensors - 1
    return text + f" The same goes for {counted(others, 'more sensor')}." * (others > 0)


def _grouped(clues: Iterable[Clue]) -> Iterable[list[Clue]]:
    """By cause and model. Models that have the same sensors and the same remedy share a group."""
    by_model: dict[tuple[Cause, str | None], dict[str, Clue]] = defaultdict(dict)
    for clue in clues:
        sensors = by_model[clue.cause, clue.model]
        known = sensors.setdefault(clue.sensor, clue)
        if known is not clue:
            sensors[clue.sensor] = known._replace(rules=[*known.rules, *clue.rules])
    shared: dict[str, list[Clue]] = {}
    for (cause, _), sensors in by_model.items():
        group = [sensors[name] for name in sorted(sensors)]
        key = repr((cause, sorted(sensors), group[0].remedy, group[0].rules))
        shared[key] = [clue._replace(model=None) for clue in shared[key]] if key in shared else group
    return shared.values()


def _diagnosis(engine: Engine, clues: Sequence[Clue]) -> Diagnosis:
    cause, model, sensor, seen, remedy, _ = clues[0]
    block = corrections_block(_rules(engine, clues))
    return _with_message(Diagnosis(cause, model, sensor, len(clues), seen, dict(remedy), block, ""))


def _rules(engine: Engine, clues: Sequence[Clue]) -> list[Rule]:
    first = clues[0]
    if len(clues) > _MOST_SENSORS and first.cause == "unit" and first.model:
        # A model that makes the same mistake at every sensor needs no rule for each.
        general = [[rule | {"sensor": None} for rule in clue.rules] for clue in clues]
        sensors = sum(shard.series().active.sum() for shard in engine.forecast_shards(first.model))
        if general.count(general[0]) == sensors:
            return general[0]
    return [rule for clue in clues[:_MOST_SENSORS] for rule in clue.rules]


def _unused_corrections(engine: Engine, now: int) -> Work[list[Diagnosis]]:
    """A rule for a time that is still to come cannot have matched yet."""
    rules = engine.settings.corrections
    places = [place for place in (yield from engine.unmatched_corrections()) if rules[place].period[0] <= now]
    if not places:
        return []
    named = ", ".join(f"corrections[{place}] ({rules[place].selection()})" for place in places)
    seen = f"No reading and no forecast matches {named}"
    return [_with_message(Diagnosis("unused_correction", None, None, 0, seen, {}, None, ""))]


def _with_message(diagnosis: Diagnosis) -> Diagnosis:
    return replace(diagnosis, message=message_of(diagnosis, ADVICE, APPLY_TO_SERVICE))
