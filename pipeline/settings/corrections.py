"""One rule under `corrections`: which values it selects, and what it does to them."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, field

from pipeline.core.clock import BEGINNING, END, Moment
from pipeline.settings.base import Section

_LARGEST = 10**9


class Correction(Section):
    # What it selects. Names may be globs; a point goes by its valid time.
    model: str | None = None
    version: str | None = None
    sensor: str | None = None
    variable: str | None = None
    of: Literal["readings", "forecasts"] | None = None
    start: Moment | None = field(default=None, name="from")
    end: Moment | None = field(default=None, name="to")
    # What it does, in this order.
    exclude: bool = False
    unit: str | None = None
    scale: Annotated[float, Meta(gt=0, le=_LARGEST)] | None = None
    offset: Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)] | None = None
    rename: str | None = None
    """The sensor's new name or, in a rule that selects no sensor, the model's."""
    note: str | None = None

    def __post_init__(self) -> None:
        for key in ("model", "sensor", "variable", "unit", "rename"):
            if getattr(self, key) == "":
                raise ValueError(f"{key}: is empty; write a name, or remove the key")
        changes = [key for key in ("unit", "scale", "offset", "rename") if getattr(self, key) is not None]
        if self.exclude and changes:
            raise ValueError(f"{changes[0]}: has no effect beside exclude; remove one of the two")
        if not (self.exclude or changes):
            raise ValueError("exclude: the rule does nothing; set exclude: true, rename, unit or offset")
        # A stray dash or an empty value would otherwise make a rule for all the data.
        selectors = self.model, self.version, self.sensor, self.variable, self.of, *self._bounds
        if all(selector is None for selector in selectors):
            raise ValueError('sensor: the rule selects everything; name a sensor or a model, or write "*"')
        if self.of == "readings" and not self._has_no_model:
            raise ValueError("of: readings have no model or version; remove those keys, or write forecasts")
        if self.rename and not (self.sensor or self.model):
            raise ValueError("rename: name the sensor or the model that is to be renamed")
        if (self.scale or self.offset) and not (self.variable or self.unit):
            raise ValueError("variable: is missing; name the one whose values are to change")

    @property
    def period(self) -> tuple[int, int]:
        """The times that it selects: from the first, and before the second."""
        return BEGINNING if self.start is None else int(self.start), END if self.end is None else int(
            self.end
        )

    @property
    def changes_values(self) -> bool:
        return bool(self.unit or self.scale or self.offset)

    def selection(self) -> str:
        """What it selects, in a few words."""
        names = {key: getattr(self, key) for key in ("model", "version", "sensor", "variable", "of")}
        times = {"from": self.start, "to": self.end}
        words = [f"{key}: {name}" for key, name in names.items() if name is not None]
        return ", ".join(words + [f"{key}: {time.text}" for key, time in times.items() if time is not None])

    def is_for(self, side: Literal["readings", "forecasts"]) -> bool:
        return self.of in (None, side) and (side == "forecasts" or self._has_no_model)

    def variables(self, units: Mapping[str, str]) -> list[str]:
        """Those that it selects. A `unit` narrows them to the ones that can be given in that unit."""
        from pipeline.core.units import is_convertible  # numpy is slow to import

        named = [name for name in units if matches(self.variable, name)]
        return [name for name in named if not self.unit or is_convertible(self.unit, units[name])]

    def complete(self, units: Mapping[str, str], timezone: str) -> None:
        """Place its times in the settings' zone, and check what depends on other settings."""
        from pipeline.core.units import converter

        self.start, self.end = (
            None if moment is None else Moment(moment.text, ZoneInfo(timezone)) for moment in self._bounds
        )
        if self.period[0] >= self.period[1]:
            raise ValueError("to: must be later than from; for one whole day, write the day after it")
        if not any(matches(self.variable, name) for name in units):
            raise ValueError(f"variable: {self.variable!r} is unknown; write one of {', '.join(units)}")
        if not (variables := self.variables(units)):
            known = ", ".join(f"{name} ({units[name]})" for name in units if matches(self.variable, name))
            raise ValueError(f"unit: {self.unit!r} is not a unit for {known}")
        if self.unit and not any(converter(self.unit, units[name]) for name in variables):
            raise ValueError(
                f"unit: {variables[0]} is scored in that unit, so nothing would change; write the unit that "
                "was sent, or undo a conversion with scale and offset"
            )

    @property
    def _bounds(self) -> tuple[Moment | None, Moment | None]:
        return self.start, self.end

    @property
    def _has_no_model(self) -> bool:
        return self.model is None and self.version is None


def complete_corrections(rules: Sequence[Correction], units: Mapping[str, str], timezone: str) -> None:
    for index, rule in enumerate(rules):
        try:
            rule.complete(units, timezone)
        except ValueError as error:
            raise ValueError(f"corrections[{index}].{error}") from None
        if rule.changes_values and (first := rules.index(rule)) < index:
            raise ValueError(
                f"corrections[{index}]: repeats corrections[{first}] and would apply twice; remove it"
            )


def matches(glob: str | None, name: str) -> bool:
    """A name that holds a glob's signs also matches itself.

    >>> [matches(glob, "bed [1]") for glob in (None, "bed*", "bed [1]", "bed [[]1]", "Bed*")]
    [True, True, True, True, False]
    """
    return glob is None or glob == name or fnmatchcase(name, glob)
