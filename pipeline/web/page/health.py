"""The status, in the shapes that the page shows."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pipeline.insight import Trouble

_NAMED = 6


def describe(troubles: Iterable[Trouble]) -> list[dict[str, Any]]:
    """Each condition once, with the count and the first few of its sensors."""
    described = []
    for condition, own in _by_condition(troubles).items():
        sensors = _variables_by_sensor(own)
        described.append(
            {
                "kind": condition,
                "count": len(sensors),
                "variables": sorted(one.variable for one in own if one.variable),
                "sensors": [[name, sensors[name]] for name in sorted(sensors)[:_NAMED]],
                "window": own[0].window,
                "since": min((one.since for one in own if one.since is not None), default=None),
            }
        )
    return described


def by_sensor(troubles: Iterable[Trouble], shown: str) -> defaultdict[str, list[tuple[str, list[str]]]]:
    """Each sensor's conditions. One names its variables only if the variable on show is not among them."""
    found = defaultdict(list)
    for condition, own in _by_condition(troubles).items():
        for name, variables in _variables_by_sensor(own).items():
            found[name].append((condition, [] if shown in variables else variables))
    return found


def _by_condition(troubles: Iterable[Trouble]) -> dict[str, list[Trouble]]:
    grouped = defaultdict(list)
    for trouble in troubles:
        grouped[trouble.condition].append(trouble)
    return grouped


def _variables_by_sensor(troubles: Iterable[Trouble]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for trouble in troubles:
        for name in trouble.sensors:
            found[name] += [trouble.variable] if trouble.variable else []
    return found
