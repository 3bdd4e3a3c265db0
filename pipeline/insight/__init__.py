"""Answers beyond error figures. Like the engine it does no I/O, and takes the time as an argument.

`core` is the front. A `review` holds a shard's `hourly_history` of readings and of each model's errors, on
which the sensor `faults` and the `alarm` are judged. `comparison` sets model against model, with a test of
`significance`, and `diagnosis` looks for mistakes in the set-up. `status` draws on these, and on `checks`
of the windows, to tell which `conditions` hold.
"""

from pipeline.insight.conditions import CONDITIONS, WORDING
from pipeline.insight.core import Insights
from pipeline.insight.presence import ForecastPresence, Presence
from pipeline.insight.results import Alarm, Comparison, Diagnosis, Episode, Fault, Findings
from pipeline.insight.review import past_findings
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
