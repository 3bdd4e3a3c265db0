"""Time zones: which one a file states, and from its local times to UTC across a change of the clocks."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from pipeline.core.arrays import Bools, Ints
from pipeline.core.clock import DAY, HOUR, SECOND, wall_time
from pipeline.core.errors import InputError
from pipeline.core.zones import Zone, zone_named

ZONE = re.compile(
    r"(?i:(?<![a-z])(?:UTC|GMT)(?!.?offset)|utc\b)(?: ?[+-]\d\d?(?::?\d\d)?)?|[+-]\d\d:\d\d|"
    r"(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)(?:/[\w+-]+)+"
)
UNCLEAR_ZONE = re.compile(
    r"\b(?:[A-Z]{1,2}[SD]T|[CEMW]E[SD]?[TZ])\b|(?i:(?:UTC|GMT)(?:[_ ]?\d|_?[+-]?\d+[_.]\d)|"
    r"(?:standard|daylight|summer|european|eastern|central|mountain|pacific) time)"
)
"""An abbreviation or a name, which may or may not follow summer time, or an offset that has lost its sign."""
TELLS_OF_ZONE = r"(?i)time.?zone|utc.?offset|(UTC|GMT) ?[+-]\d|\bin (?-i:[A-Z]{2,3}T|UTC)\b|(dard|light) time"
_SPELLED_OUT = re.compile(r"(?i)(?:^|[^\w ] ?|time |in )(\w+(?: european)?) (standard|daylight|summer) time")
_STANDARD_HOURS = {"atlantic": -4, "eastern": -5, "central": -6, "mountain": -7, "pacific": -8, "alaska": -9}
_STANDARD_HOURS |= {"british": 0, "western european": 0, "central european": 1, "eastern european": 2}


def zone_in(text: str) -> Zone | None:
    """The zone that a heading or a line states beyond doubt.

    >>> [zone_in(text) for text in ("Time (Pacific Daylight Time)", "utc_offset_seconds: 3600", "Time (CET)")]
    [-25200000, 3600000, None]
    """
    if seconds := re.search(r"(?i)offset.?seconds\W+?(-?\d{1,5})(\.0)?$", text):
        return int(seconds[1]) * SECOND
    if (name := _SPELLED_OUT.search(text)) and name[1].lower() in _STANDARD_HOURS:
        return (_STANDARD_HOURS[name[1].lower()] + (name[2].lower() != "standard")) * HOUR
    zones = {zone_named(found) for found in ZONE.findall(text.replace("\u2212", "-"))}
    return zones.pop() if len(zones) == 1 and not UNCLEAR_ZONE.search(text) else None


def agreed_zone(statements: Mapping[str, Zone | None], remedy: str) -> Zone:
    """The zone that all statements agree on. A fixed offset wins over a zone that has it in some season."""
    stated = {text: zone for text, zone in statements.items() if zone is not None}
    seasons = wall_time() // DAY * DAY + HOUR * 12 + np.arange(4) * 91 * DAY
    offsets = {text: set(seasons - to_utc(seasons, zone)[0]) for text, zone in stated.items()}
    for first, second in combinations(stated, 2):
        if offsets[first].isdisjoint(offsets[second]):
            raise InputError(f"{first} and {second} state different zones; choose with {remedy}")
    return min(stated.values(), key=lambda zone: isinstance(zone, str))


def to_utc(local: Ints, zone: Zone) -> tuple[Ints, Ints, Bools]:
    """The first and the last moment at which the clock showed each time, and whether it ever did."""
    if isinstance(zone, int):
        return local - zone, local - zone, np.ones(len(local), bool)
    shown = pl.Series(local).cast(pl.Datetime("ms")).dt
    first = shown.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
    last = shown.replace_time_zone(zone, ambiguous="latest", non_existent="null").dt.epoch("ms")
    return first.fill_null(0).to_numpy(), last.fill_null(0).to_numpy(), first.is_not_null().to_numpy()


def passes(local: Ints, series: Sequence[Ints], *, rising: bool, may_stay: bool) -> tuple[Bools, Ints]:
    """For rows in a repeated hour: which are in its second pass, and how often their series' clock went back.

    The passes can be told apart only if the clock went back exactly once. `rising` says that the rows are
    oldest first. With `may_stay`, two consecutive rows with the same time do not count as going back.

    >>> second, turns = passes(np.array([0, 30, 0, 30]), [], rising=True, may_stay=False)
    >>> second.tolist(), turns.tolist()
    ([False, False, True, True], [1, 1, 1, 1])
    """
    keys = {f"key{number}": key for number, key in enumerate([*series, local // DAY])}
    rows = pl.DataFrame({"time": local, **keys})
    step = pl.col("time").diff() * (1 if rising else -1)
    turns = (step < 0 if may_stay else step <= 0).fill_null(False).cum_sum()
    found = rows.select(before=turns.over(list(keys)), total=turns.max().over(list(keys)))
    return (found["before"] == int(rising)).to_numpy(), found["total"].to_numpy().astype(np.int64)
