"""Findings for a terminal. The length does not grow with the sensors, the horizons or the history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from pipeline.core.clock import format_time
from pipeline.core.text import printable
from pipeline.insight import Comparison, Episode, Fault, Findings
from pipeline.insight.fault_remedies import fault_advice
from pipeline.insight.remedies import APPLY_TO_COMMAND

_MOST_LINES = 10


def render_findings(findings: Findings, alarms: bool) -> RenderableType:
    sections = {
        "challengers": list(_comparisons(findings.comparisons)),
        "alarms": (_alarms(findings.episodes) or [_no_alarm(findings)]) if alarms else [],
        "sensor faults": _faults(findings.fault_episodes),
        "check the set-up": [diagnosis.message for diagnosis in findings.diagnoses],
    }
    return Group(*(line for title, lines in sections.items() if lines for line in _section(title, lines)))


def _section(title: str, lines: Sequence[str]) -> Iterator[Text]:
    yield Text(title, "bold")
    yield from (Text(printable(line)) for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield Text(f"and {len(lines) - _MOST_LINES:,} more; --format json has all", "dim")
    yield Text()


def _comparisons(comparisons: Sequence[Comparison]) -> Iterator[str]:
    steps: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in comparisons:
        steps[one.model, one.variable] += [one.verdict] if one.horizon else []
    for one in comparisons:
        if one.horizon is None:
            undecided = "too early to say against" if one.p_value is None else "no clear difference from"
            verdict = undecided if one.verdict == "too_early" else f"{one.verdict} than"
            test = "" if one.p_value is None else f", p = {one.p_value:.2g}"
            verdicts = steps[one.model, one.variable]
            yield (
                f"{one.model}, {one.variable}: {verdict} {one.champion}; MAE {one.mae:.3g} against "
                f"{one.champion_mae:.3g} in {one.cases:,} cases{test}; better at {verdicts.count('better')} "
                f"and worse at {verdicts.count('worse')} of {len(verdicts)} horizons"
            )


def _alarms(episodes: Sequence[Episode]) -> list[str]:
    newest_first = sorted(episodes, key=lambda one: -one.start)
    return [
        f"{one.model}, {one.sensor}, {one.variable}: degraded {_span(one)}. {one.explanation}"
        for one in newest_first
    ]


def _no_alarm(findings: Findings) -> str:
    return (
        f"none in {len(findings.alarms):,} series" if findings.alarms else "too little history to learn from"
    )


def _faults(faults: Sequence[Fault]) -> list[str]:
    kinds = defaultdict(list)
    for fault in faults:
        kinds[fault.sensor, fault.variable, fault.fault].append(fault)
    return [
        f"{sensor}, {variable}: {kind.replace('_', ' ')} ({last.detail}) {_span(last)}"
        + (f", and {len(earlier):,} earlier" if earlier else "")
        + (f". {fault_advice(last, APPLY_TO_COMMAND)}" if last.corrections else "")
        for (sensor, variable, kind), (*earlier, last) in kinds.items()
    ]


def _span(episode: Episode | Fault) -> str:
    start = format_time(episode.start)
    return f"since {start}" if episode.end is None else f"from {start} to {format_time(episode.end)}"
