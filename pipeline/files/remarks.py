"""Warnings about forecasts that found no readings, and advice that names the flags for files."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pipeline.core.text import listing
from pipeline.engine import Engine, Report
from pipeline.files.roles import squash
from pipeline.insight import Diagnosis
from pipeline.insight.diagnosis import ADVICE, message_of
from pipeline.insight.remedies import APPLY_TO_COMMAND
from pipeline.insight.results import Cause

_ADVICE: dict[Cause, str] = ADVICE | {
    "names_differ": "if they are one sensor, give --alias {old}={new}, or {apply}",
    "no_readings": "give its file after --readings. To leave it out, {apply}",
    "clock_offset": "check --timezone and --date-order",
    "tolerance": f"check --timezone, or in the settings {ADVICE['tolerance']}",
    "late_reading": "check --timezone, and that the readings cover the times of the forecasts",
    "horizons": "in the settings, {setting}",
    "unit": "{flag}{apply}",
}
_CAUSES = "the sensors' names, the period or --window, --timezone, the variables and pairing.tolerance"


def for_files(engine: Engine, diagnosis: Diagnosis) -> Diagnosis:
    """The same diagnosis with advice for files. It names a flag only if that affects no sound data."""
    values = {key: shlex.quote(x) if key in ("old", "new") else x for key, x in diagnosis.remedy.items()}
    is_whole_side = diagnosis.sensors == len(engine.sensors) and (
        not diagnosis.model or len(engine.models) == 1
    )
    values["flag"] = ""
    if "unit" in values and is_whole_side:
        side = "forecasts" if diagnosis.model else "readings"
        values["flag"] = f"give --unit {side}:{values['variable']}={values['unit']}, or "
    return replace(
        diagnosis, message=message_of(replace(diagnosis, remedy=values), _ADVICE, APPLY_TO_COMMAND)
    )


class PairCounts:
    """The pairs of each model and sensor that has points due, added up over reports."""

    def __init__(self) -> None:
        self.by_model: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, report: Report) -> None:
        for table in report.by_sensor:
            assert table.sensor
            pairs = table.scores["pairs"].sum(axis=0).tolist()
            self.by_model[report.model].update(dict(zip(table.sensor.tolist(), pairs, strict=True)))


def remark_on(engine: Engine, counts: PairCounts, diagnoses: Sequence[Diagnosis]) -> Iterator[str]:
    """The warnings. Unpaired sensors that a diagnosis already explains are not mentioned again."""
    if (champion := engine.settings.champion) and champion not in engine.models:
        models = listing(engine.models)
        yield f"nothing is compared: the champion is {champion!r}, and the models are {models}"
    for role, names in (("model", engine.models), ("sensor", engine.sensors)):
        if twins := _look_alikes(names):
            yield f"the {role}s {listing(twins)} look alike, and are scored apart"
    for model, paired in (counts.by_model or {name: Counter[str]() for name in engine.models}).items():
        unpaired = sorted(name for name, pairs in paired.items() if not pairs)
        explained = sum(
            one.sensors for one in diagnoses if one.model in (model, None) and one.cause != "unit"
        )
        if explained and explained >= len(unpaired):
            continue
        if not any(paired.values()):
            yield f"no forecast of {model!r} has a reading to be scored by: check {_CAUSES}"
        elif unpaired:
            yield f"no forecast of {model!r} for {listing(unpaired)} has a reading to be scored by"


def _look_alikes(names: Iterable[str]) -> list[str]:
    """
    >>> _look_alikes(["Attic ", "1-11", "11-1", "attic"])
    ['Attic ', 'attic']
    """
    groups: dict[object, list[str]] = {}
    for name in names:
        groups.setdefault((squash(name), *re.findall("[0-9]+", name)), []).append(name)
    return [name for group in groups.values() if len(group) > 1 for name in group]
