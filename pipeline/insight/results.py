"""The answers. Times are Unix milliseconds; `detail`, `message` and explanations may quote users' names."""

from dataclasses import dataclass
from typing import Literal

FaultKind = Literal["stuck", "out_of_range", "spiking", "clock_skew"]
ChangeKind = Literal["high", "low", "scatter"]
Verdict = Literal["better", "worse", "too_early"]
Cause = Literal[
    "names_differ",
    "no_readings",
    "clock_offset",
    "tolerance",
    "late_reading",
    "horizons",
    "unit",
    "unused_correction",
]


@dataclass(frozen=True, slots=True)
class Alarm:
    """The state of a series that has enough past to be judged."""

    model: str
    sensor: str
    variable: str
    degraded: bool
    since: int | None
    """When the alarm went on; None while it is off."""


@dataclass(frozen=True, slots=True)
class Episode:
    """A time during which the alarm was on, and what changed."""

    model: str
    sensor: str
    variable: str
    start: int
    end: int | None
    """None while it lasts."""
    kind: ChangeKind
    """The forecasts ran high, ran low, or scattered more."""
    mae: float
    """This and `usual_mae` are over the horizons that were hit."""
    usual_mae: float
    first_horizon: int
    last_horizon: int | None
    """None if all from the first on were hit."""
    version: str | None
    """The one that was deployed just before, if any."""
    others_worsened: bool | None
    """Whether another model at that sensor did; None if there is none."""
    change: str
    """The explanation without its figures, so that it seldom changes while the episode lasts."""
    explanation: str
    """All of the above in one sentence."""


@dataclass(frozen=True, slots=True)
class Fault:
    sensor: str
    variable: str
    """A skewed clock is listed once for each variable."""
    fault: FaultKind
    start: int
    end: int | None
    """None while it lasts."""
    detail: str
    corrections: str | None = None
    """The line for the settings that excludes its readings."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A challenger against the champion, on the cases that they share."""

    model: str
    champion: str
    variable: str
    window: str
    horizon: int | None
    """None for all horizons together."""
    lead: int | None
    cases: int
    mae: float
    champion_mae: float
    mae_difference: float
    """Below 0, the challenger has the smaller error."""
    p_value: float | None
    """None while there are too few steps of time for a test."""
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """A likely mistake in the set-up."""

    cause: Cause
    model: str | None
    """None if the mistake is on the readings' side, or is shared by several models."""
    sensor: str | None
    """The first of the sensors concerned, by name."""
    sensors: int
    seen: str
    remedy: dict[str, str]
    """The values that the advice names, such as `old` and `new` names, or a `pairing`."""
    corrections: str | None
    """The line for the settings that mends it, if one can."""
    message: str
    """What was seen, and the remedy in words."""


@dataclass(frozen=True, slots=True)
class Findings:
    """Every answer at one moment. It never changes, so threads may share it."""

    now: int
    alarms: list[Alarm]
    episodes: list[Episode]
    faults: list[Fault]
    """Those that are present."""
    fault_episodes: list[Fault]
    """Those of the whole period, the present ones included."""
    comparisons: list[Comparison]
    diagnoses: list[Diagnosis]
