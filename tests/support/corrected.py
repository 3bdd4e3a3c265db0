"""The oracle's view of corrections: the facts as they would have come if nothing had been wrong."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pipeline.core.facts import Forecast, Reading

TO_CELSIUS = {"fahrenheit": lambda x: (x - 32) * 5 / 9, "kelvin": lambda x: x - 273.15}


@dataclass
class Value:
    """A reading has no model and no version."""

    model: str | None
    version: str | None
    sensor: str
    variable: str
    time: int
    number: float
    quantiles: dict = field(default_factory=dict)


def corrected(facts, rules):
    """One fact for each value that is left."""
    right = []
    for fact in facts:
        for value in _values_of(fact):
            for rule in rules:
                if value and _selects(rule, value):
                    value = _changed(rule, value)
            if value and isinstance(fact, Reading):
                right.append(Reading(value.sensor, value.time, {value.variable: value.number}))
            elif value:
                bands = {value.variable: {level: [x] for level, x in value.quantiles.items()}}
                names, numbers = (value.model, value.sensor), {value.variable: [value.number]}
                more = fact.step, [value.time], bands, fact.version, fact.late_before
                right.append(Forecast(*names, fact.issued, numbers, *more))
    return right


def _values_of(fact):
    for variable, given in fact.values.items():
        if isinstance(fact, Reading):
            yield Value(None, None, fact.sensor, variable, fact.time, given)
            continue
        for index, number in enumerate(given):
            valid = fact.times[index] if fact.times else fact.issued + (index + 1) * fact.step
            bands = (fact.quantiles or {}).get(variable, {})
            quantiles = {level: row[index] for level, row in bands.items() if row[index] is not None}
            if number is not None:
                yield Value(fact.model, fact.version, fact.sensor, variable, valid, number, quantiles)


def _selects(rule, value):
    for key in ("model", "version", "sensor", "variable"):
        glob, name = getattr(rule, key), getattr(value, key)
        if glob is not None and (name is None or not fnmatchcase(name, glob)):
            return False
    return (
        rule.of in (None, "readings" if value.model is None else "forecasts")
        and (rule.unit is None or value.variable == "temperature")
        and (rule.start is None or rule.start <= value.time)
        and (rule.end is None or value.time < rule.end)
    )


def _changed(rule, value):
    def change(number):
        if rule.unit:
            number = round(TO_CELSIUS[rule.unit](number), 10)
        if rule.scale or rule.offset:
            number = round(number * (rule.scale or 1) + (rule.offset or 0), 9 if rule.scale else 10)
        return number

    if rule.exclude:
        return None
    if rule.rename:
        setattr(value, "sensor" if rule.sensor else "model", rule.rename)
    value.number = change(value.number)
    value.quantiles = {level: change(number) for level, number in value.quantiles.items()}
    return value
