"""Answers beyond error figures. Like the engine it does no I/O, and takes the time as an argument.

Start reading at `core`. The modules below it are:

    hourly_history   keeps hourly figures in step with the engine; the base of the next two
    faults           sensor faults, from `hourly_readings` and the `fault_rules`
    alarm            the alarm, from `hourly_errors`, a `baseline`, a `cusum` and `jumps`
    shard_findings   turns those two into episodes, each with its `explanation`
    comparison       a challenger against the champion, with a test of `significance`
    diagnosis        mistakes in the set-up
    status           which `conditions` hold, from the above, `presence` and the `checks` of the windows
"""

from pipeline.insight.conditions import CONDITIONS, WORDING
from pipeline.insight.core import Insights
from pipeline.insight.presence import ForecastPresence, Presence
from pipeline.insight.results import Alarm, Comparison, Diagnosis, Episode, Fault, Findings
from pipeline.insight.shard_findings import past_findings
from pipeline.insight.status import ModelStatus, Status, Trouble, assess

__all__ = [
    "CONDITIONS",
    "WORDING",
    "Alarm",
    "Comparison",
    "Diagnosis",
    "Episode",
    "Fault",
    "Findings",
    "ForecastPresence",
    "Insights",
    "ModelStatus",
    "Presence",
    "Status",
    "Trouble",
    "assess",
    "past_findings",
]
