"""Finds the columns that give a value's time, sensor, model and so on. Case and accents are ignored."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.core.facts import Kind
from pipeline.core.vocabulary import BRACKETS
from pipeline.files.zones import ZONE

SAMPLE_ROWS = 50
Roles = dict[str, list[int]]
"""The columns of each role that is filled. The cells of several are joined with spaces."""

_VALID = "validtime|validat|targettime"
_STAMP = (
    "time|timestamp|datetime|valid|ds|ts|dt|timehour|zeitstempel|zeit|uhrzeit|heure|hora|tijd|tid|aika|"
    "czas|obstime|(timestamp|datetime|dateandtime).+|time(ms|s|epoch|unix)|dtiso|(?!issue).+timestamp|utc|gmt|"
    "(unix|epoch)(time|ts|ms|s|seconds|epoch)?"
)
_DATE = "date|datum|fecha|messdatum|yyyymmdd"
_EVENT = "lastchanged|lastupdated|createdat|recordedat|measuredat|observedat|forecasttime"
ROLES = {
    "issued": "issued|issuedat|issued?(time|timestamp|date)|cutoff|referencetime|inittime|runtime|origin",
    "time": f"{_VALID}|{_STAMP}|timeofday|hour|hourofday|hr|hh|hhmm",
    "date": _DATE,
    "year": "year|yr|yyyy",
    "month": "month|mo",
    "day": "day|dy|dd",
    **{role: role for role in ("minute", "second", "ampm", "step", "late")},
    "zone": "utcoffsetseconds|utcoffset|tzoffset|timezone|tz",
    "sensor": (
        "sensor|sensorid|sensorname|entityid|uniqueid|device|deviceid|devicename|station|stationid|"
        "stationname|itemid|room|location|site|name"
    ),
    "model": "model|modelname|modelid|forecaster",
    "version": "version|modelversion",
    "member": "member|ensemblemember|memberid|realization|number",
    "horizon": "horizon|lead(time)?(hours?|minutes|days)?",
    "variable": "variable|targetname|field|metric|parameter|quantity|measurement|type",
    "value": "value|state|reading|y",
    "unit": "unit|units|unitofmeasurement|attributesunitofmeasurement|uom|usunits",
}
"""For each role, the headings that can fill it, best first."""
VALUE_OF_KIND = {
    "reading": "observed|observation|actual|measured|truth|ytrue",
    "forecast": "forecast|predictions?|predicted|yhat|ypred|mean",
}
"""Headings of a value. They beat those in ROLES in their own kind of file, and do not count in the other."""
INDEXES = ("index", "indexlevel0", "unnamed0")
"""What pandas calls an index that has no name."""
_ANY = re.compile("|".join([*ROLES.values(), *VALUE_OF_KIND.values(), *INDEXES, _EVENT, "zone|offset|id"]))
_FORECAST_ROLES = ("issued", "model", "version", "member", "step", "horizon", "late")
_TIME_PARTS = ("date", "year", "month", "day", "time", "minute", "second", "ampm")

WHOLE_STAMP = re.compile(r".{6,}[T _](?!00?:00(:00[.0]*)?$)\d\d?[:.h]\d\d|\d{9}|\d{5}[.,]\d|\d{8}T\d")
"""A date with a time of day other than a bare midnight, or a count of seconds or days."""
_TIME_OF_DAY = re.compile(r"\d\d?:|\d\d\.\d\d\.\d\d$|.{1,7}$")
_ABSOLUTE_STAMP = re.compile(r"1\d{9}((\d{3})*|\.\d+)$|.*\d:\d\d.*(Z|UTC|GMT|[+-]\d\d:?\d\d)$")


class Header(NamedTuple):
    headings: Sequence[str]
    samples: Sequence[Sequence[str]]
    """For each column, the first few cells that are not empty."""
    preamble: Sequence[str] = ()
    """The lines above the headings."""

    def is_mostly(self, column: int, pattern: re.Pattern[str] | str) -> bool:
        return 2 * sum(bool(re.match(pattern, x)) for x in self.samples[column]) > len(self.samples[column])


def squash(heading: str) -> str:
    """
    >>> squash(" Issued_At"), squash("Durée")
    ('issuedat', 'duree')
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", heading).casefold())


def key_of(heading: str) -> str:
    """A heading without its unit or zone, as `ROLES` has it."""
    plain = BRACKETS.sub("", heading[:1000])
    return re.sub("^local|local$", "", squash(ZONE.sub("", plain))) or squash(plain)


def columns_named(name: str, headings: Sequence[str]) -> list[int]:
    """The column with this heading, or those of a name such as `year+day+time`. Empty if one is missing."""
    places = {key(text): at for key in (str.casefold, str) for at, text in reversed([*enumerate(headings)])}
    for parts in ([name], name.split("+")):
        found = [places.get(part.strip(), places.get(part.strip().casefold(), -1)) for part in parts]
        if name and -1 not in found:
            return found
    return []


def find_roles(header: Header, keys: Sequence[str], kind: Kind, given: Mapping[str, str]) -> Roles:
    """`given` has the user's heading for some roles and variables."""
    named = {role: columns_named(name, header.headings) for role, name in given.items()}
    roles = {role: columns for role, columns in named.items() if role in ROLES and columns}
    taken = {at for columns in named.values() for at in columns}
    free = {at: key for at, key in enumerate(keys) if at not in taken and _ANY.fullmatch(key)}

    def matching(choices: str) -> list[int]:
        each = re.findall(r"(?:\(.*?\)|[^|])+", choices)
        return [at for choice in each for at, key in free.items() if re.fullmatch(choice, key)]

    def fill(role: str, candidates: list[int]) -> None:
        if candidates and role not in roles and (kind == "forecast" or role not in _FORECAST_ROLES):
            roles[role] = [candidates[0]]
            del free[candidates[0]]

    def sampled(choices: str, pattern: re.Pattern[str] | str) -> list[int]:
        return [at for at in matching(choices) if header.is_mostly(at, pattern)]

    # Home Assistant names an InfluxDB measurement for its unit, and a field for an entity's attribute.
    if {"entityid", "domain", "measurement", "field"} <= set(keys):
        roles.setdefault("variable", [keys.index("entityid"), keys.index("field")])
        free = {at: key for at, key in free.items() if at not in roles["variable"]}
    fill("unit", matching("measurement|name") if {"entityid", "domain"} <= set(keys) else [])
    fill("issued", matching(ROLES["issued"]))
    # A whole stamp beats a date and a time apart, and one that needs no zone beats a local one.
    stamps = matching(_VALID) or sampled(f"{_STAMP}|{_DATE}", WHOLE_STAMP)
    absolute = sampled(ROLES["time"] + f"|{_DATE}", _ABSOLUTE_STAMP)
    stamps.sort(key=lambda at: at not in absolute and not ZONE.search(header.headings[at]))
    fill("time", stamps if "date" not in roles else [])
    for role, choices in ROLES.items():
        fill(role, matching(f"{VALUE_OF_KIND[kind]}|{choices}" if role == "value" else choices))
    fill("zone", sampled("zone|offset", ZONE))
    fill("sensor", sampled("id", r"[^\W\d].{0,22}$"))
    if "date" not in roles:
        fill("time", matching(_EVENT) or sampled("|".join(INDEXES), r"(?!\d{1,8}$)"))
    return _join_time(roles, header)


def _join_time(roles: Roles, header: Header) -> Roles:
    """Join the columns of a time's parts into the role `time`, leaving out those that are redundant."""
    parts = {role: roles.pop(role, []) for role in _TIME_PARTS}
    clock = [cell for at in parts["time"] for cell in header.samples[at]]
    day = parts["date"] or parts["year"] + parts["month"] + parts["day"]
    if len(parts["time"]) > 1 or not all(map(_TIME_OF_DAY.match, clock[:1])):
        day = []
    minutes = parts["minute"] + parts["second"] if day and all(map(str.isdecimal, clock)) else []
    time = day + parts["time"] + minutes + parts["ampm"]
    return roles | {"time": time} if time else roles
