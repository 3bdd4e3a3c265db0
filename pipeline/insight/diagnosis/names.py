"""Sensors that have forecasts and no readings. The name is at fault, so all its models share one clue.

It is always the forecasts that are renamed. Dashboards and other models, present or future, know a sensor
by the name in its readings.
"""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from functools import partial
from itertools import compress

from pipeline.core.text import listing
from pipeline.core.work import Work
from pipeline.engine import Engine
from pipeline.insight.diagnosis.clue import Clue

_MOST_LOOKED_UP, _MOST_COMPARED = 20, 1000
"""Names without readings, and the names with readings that each is compared to."""
_IF_A_TEST = "if it was only a test, put `exclude: true` in place of the rename"


def name_clues(engine: Engine, models: list[str], now: int) -> Work[list[Clue]]:
    heard = {
        name
        for shard in engine.sensor_shards()
        for name in compress(shard.names, shard.series().heard.tolist())
    }
    models_of: dict[str, list[str]] = defaultdict(list)
    overdue: set[str] = set()
    for model in models:
        for forecasts in engine.forecast_shards(model):
            series = forecasts.series(now)
            for name in compress(series.names, series.active.tolist()):
                models_of[name].append(model)
            # A first forecast may well come before the first reading.
            has_waited = (series.usual_gap > 0) | (series.newest + forecasts.step <= now)
            overdue.update(compress(series.names, has_waited.tolist()))
            yield
    models_of = dict(models_of)
    unheard, spare = sorted(models_of.keys() - heard), sorted(heard - models_of.keys())

    nearest: dict[str, str] = {}
    for name in unheard[:_MOST_LOOKED_UP]:
        if other := _nearest(name, heard, models_of):
            nearest[name] = other
        yield

    def clue(name: str, more: str = "", new: str = "") -> Clue:
        own = models_of[name]
        seen = f"{listing(own, 3, str)} forecast{'s' * (len(own) == 1)} {name!r}, which has no readings{more}"
        model = own[0] if all(models_of[other] == own[:1] for other in unheard) else None
        rule = {"sensor": name, "of": "forecasts"}
        if not new:
            return Clue("no_readings", model, name, seen, {}, [rule | {"exclude": True}])
        return Clue("names_differ", model, name, seen, {"old": name, "new": new}, [rule | {"rename": new}])

    clues = []
    for name in unheard:
        if other := nearest.get(name):
            clues.append(clue(name, f", while {other!r} has readings", other))
        elif spare and not nearest:
            new = spare[0] if len(spare) == len(unheard) == 1 else "NEW"
            hint = "put the right one for NEW; " * (new == "NEW") + _IF_A_TEST
            guess = clue(name, f", while the readings of {listing(spare, 3)} have no forecast ({hint})", new)
            clues.append(guess._replace(rules=()) if clues else guess)
        elif name in overdue:
            clues.append(clue(name))
    return clues


def _nearest(name: str, heard: set[str], models_of: dict[str, list[str]]) -> str | None:
    """A model that forecasts two names means two sensors by them, unless they differ only in case."""
    own, folded = set(models_of[name]), name.casefold()
    others = [other for other in heard if other.casefold() == folded]
    others = sorted(others or (other for other in heard if own.isdisjoint(models_of.get(other, ()))))
    best = max(others[:_MOST_COMPARED], key=partial(_likeness, name), default=None)
    return best if best and _likeness(name, best) else None


def _likeness(one: str, other: str) -> float:
    """0 unless one name is the other with more words or a slip of the pen. Another number is another sensor.

    >>> [_likeness("attic-1", name) > 0 for name in ("Attic_01", "a/attic/1", "atic-1", "attic-2", "bath-1")]
    [True, True, True, False, False]
    """
    words = [re.findall(r"[1-9]\d*|0(?!\d)|[^\W\d_]+", name.casefold()) for name in (one, other)]
    fewer, more = sorted(map(set, words), key=len)
    ratio = SequenceMatcher(None, "".join(words[0]), "".join(words[1])).ratio()
    is_slip = ratio >= 0.8 and not any(word.isdecimal() for word in fewer ^ more)
    return ratio if fewer <= more or is_slip else 0
