"""Requirements such as `temperature.mae < 0.3`, checked on each model's summary. Undefined never passes."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self, get_args

from pipeline.core.errors import InputError, MonitorError
from pipeline.engine import EVENT_HELP, SCORE_NAMES, SCORES, Table
from pipeline.insight import Comparison
from pipeline.insight.results import Verdict
from pipeline.settings import Settings

Value = float | str

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_FORM = re.compile(rf"(?:(\w+)\.)?(\w+)\s*({'|'.join(_OPERATORS)})\s*(\S+)")
_OF_VARIABLES = (*SCORE_NAMES, "paired", "verdict")
_SHARES = {"paired", "error_rate", "hit_rate", "false_alarm_ratio"} | {
    score.name for score in SCORES if score.style == "percent"
}


class RequirementError(MonitorError):
    exit_status = 3


@dataclass(frozen=True)
class Requirement:
    text: str
    subject: str | None
    """A variable or an event. None stands for the average if the score has one, else for each variable."""
    score: str
    sign: str
    limit: Value

    @classmethod
    def parse(cls, text: str, settings: Settings) -> Self:
        try:
            if not (parts := _FORM.fullmatch(text.strip())):
                raise ValueError("write it like 'temperature.mae < 0.3', in quotes")
            subject, score, sign, limit = parts.groups()
            _check_names(subject, score, settings)
            return cls(text.strip(), subject, score, sign, _limit(score, sign, limit))
        except ValueError as error:
            raise InputError(f"--require {text!r}: {error}") from None

    def is_met_by(self, value: Value | None) -> bool:
        return value is not None and _OPERATORS[self.sign](value, self.limit)


def failures(
    requirements: Sequence[Requirement],
    summaries: Mapping[str, Table | None],
    comparisons: Sequence[Comparison],
    settings: Settings,
) -> Iterator[str]:
    """A line for each value that fails. A model's summary is None if it has no point due."""
    for requirement in requirements:
        is_verdict = requirement.score == "verdict"
        models = [model for model in summaries if not (is_verdict and model == settings.champion)]
        if is_verdict and settings.champion is None:
            yield f"{requirement.text}: undefined, as no champion is set"
            continue
        if not models:
            role = "challenger" if is_verdict else "model"
            yield f"{requirement.text}: undefined, as no {role} has points due"
        for model in models:
            if (summary := summaries[model]) is None:
                yield f"{requirement.text}: undefined for {model}, which has no points due"
                continue
            verdicts = {
                one.variable: one.verdict for one in comparisons if (one.model, one.horizon) == (model, None)
            }
            for name, value in _values(requirement, summary, verdicts, list(settings.variables)).items():
                if not requirement.is_met_by(value):
                    yield f"{requirement.text}: {name} of {model} is {_shown(value, requirement)}"


def _values(
    requirement: Requirement, summary: Table, verdicts: Mapping[str, str], variables: list[str]
) -> dict[str, Value | None]:
    """The values that a requirement tests, by the name to print. None is undefined."""
    subject, score = requirement.subject, requirement.score
    if subject and score in EVENT_HELP:
        return {f"{subject}.{score}": _defined(summary.events[subject].scores[score][0])}
    if not subject and score in summary.averages:
        return {score: _defined(summary.averages[score][0])}
    due, pairs = summary.scores["due"][:, 0], summary.scores["pairs"][:, 0]

    def value(row: int) -> Value | None:
        if score == "verdict":
            return verdicts.get(variables[row])
        if not due[row] or score not in (*summary.scores, "paired"):
            return None
        return _defined(pairs[row] / due[row] if score == "paired" else summary.scores[score][row, 0])

    rows = [variables.index(subject)] if subject else due.nonzero()[0].tolist()
    return {f"{variables[row]}.{score}": value(row) for row in rows}


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _shown(value: Value | None, requirement: Requirement) -> str:
    """Rounded, unless it would then seem to pass."""
    if not isinstance(value, float):
        return value or "undefined"
    rounded = f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.4g}"
    return repr(value) if requirement.is_met_by(float(rounded)) else rounded


def _check_names(subject: str | None, score: str, settings: Settings) -> None:
    known = [*_OF_VARIABLES, *EVENT_HELP]
    if score not in known:
        near = get_close_matches(score.lower(), known, 1)
        raise ValueError(
            f"there is no score {score!r}; write {near[0] if near else 'one of ' + ', '.join(known)}"
        )
    if score in EVENT_HELP:
        if subject not in settings.events:
            there_are = f"one of {', '.join(settings.events)}" if settings.events else "set under `events`"
            raise ValueError(f"write EVENT.{score}, where EVENT is {there_are}")
    elif subject and score == "error_rate":
        raise ValueError("error_rate is an average over the variables; write it without one")
    elif subject and subject not in settings.variables:
        raise ValueError(f"before the dot, write one of {', '.join(settings.variables)}")


def _limit(score: str, sign: str, text: str) -> Value:
    """
    >>> _limit("paired", ">", "95%"), _limit("verdict", "!=", "worse")
    (0.95, 'worse')
    """
    if score == "verdict":
        if "<" in sign or ">" in sign or text not in get_args(Verdict):
            raise ValueError(f"after verdict, write == or != and one of {', '.join(get_args(Verdict))}")
        return text
    try:
        # Dividing by 100 could miss the nearest float, so a percentage is parsed with an exponent.
        limit = float(f"{text[:-1]}e-2" if text.endswith("%") else text)
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise ValueError(f"{text!r} is not a number such as 0.3 or 95%")
    if score in _SHARES and limit > 1:
        raise ValueError(f"{score} is a share, from 0 to 1; write it like 0.95 or 95%")
    return limit
