"""Findings as JSON: times in ISO 8601, and leads in seconds."""

from collections.abc import Collection, Iterable
from typing import Any

from pipeline.core.clock import format_time
from pipeline.insight import Alarm, Comparison, Diagnosis, Episode, Fault, Findings
from pipeline.report.rows import Row, in_seconds

Answer = Alarm | Comparison | Diagnosis | Episode | Fault


def insight_document(
    findings: Findings, alarms: bool = True, **wanted: Collection[str] | None
) -> dict[str, list[Row]]:
    """A filter, such as `sensor=["attic"]`, keeps the rows that match it or that have no such key."""
    parts: dict[str, Iterable[Answer]] = {
        **({"alarm_states": findings.alarms, "alarms": findings.episodes} if alarms else {}),
        "faults": findings.fault_episodes,
        "comparisons": findings.comparisons,
        "diagnoses": findings.diagnoses,
    }
    filters = [(key, {None, *values}) for key, values in wanted.items() if values]
    return {
        name: [_row(one) for one in answers if all(getattr(one, key, None) in kept for key, kept in filters)]
        for name, answers in parts.items()
    }


def _row(answer: Answer) -> Row:
    return dict(_field(name, getattr(answer, name)) for name in answer.__dataclass_fields__)


def _field(name: str, value: Any) -> tuple[str, Any]:
    if name == "lead":
        return "lead_seconds", value and in_seconds(value)
    return name, format_time(value) if name in ("start", "end", "since") and value is not None else value
