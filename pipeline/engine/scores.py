"""Every score, as a row of one table that the gauges, the JSON, the page and the terminal follow.

An error is forecast - observed. A formula may give NaN or infinity; both mean undefined.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.engine.sums import EVENT_COUNTS, Field, Sums, count_due, event_fields, field_of
from pipeline.settings import Model

_NOISE = 1e-20
"""A sum of squares this small beside the squared observations is rounding noise."""


@dataclass
class Totals:
    """Sums in a form that adds up across sensors: each spread stays about its own sensor's mean."""

    sums: Sums
    squared_error: Floats
    squared_observed: Floats
    has_spread: Floats
    """The number of sensors with at least two pairs."""
    model: Model
    events: Mapping[str, int]
    """The row of each event's variable, in the order of their fields."""

    @classmethod
    def of(cls, sums: Sums, model: Model, events: Mapping[str, int] | None = None) -> "Totals":
        count = np.maximum(sums[Field.PAIRS], 1)
        squared_error = sums[Field.ERROR_SPREAD] + sums[Field.ERROR] ** 2 / count
        squared_observed = sums[Field.OBSERVED_SPREAD] + sums[Field.OBSERVED] ** 2 / count
        return cls(sums, squared_error, squared_observed, (count > 1).astype(float), model, events or {})

    @property
    def n(self) -> Floats:
        return self[Field.PAIRS]

    def __getitem__(self, field: Field) -> Floats:
        return field_of(self.sums, field)

    @cached_property
    def mse(self) -> Floats:
        return self.squared_error / self.n

    @cached_property
    def r2(self) -> Floats:
        noise, spread = _NOISE * self.squared_observed, self[Field.OBSERVED_SPREAD]
        r2 = 1 - self.squared_error / spread
        # Where the observations are constant, R2 is 1 for a perfect forecast and 0 for any other.
        np.copyto(r2, self.squared_error <= noise, where=spread <= noise)
        r2[self.has_spread == 0] = np.nan
        return r2

    @cached_property
    def deviance(self) -> Floats:
        """-2 times the Gaussian log-likelihood."""
        deviance: Floats = self.n * (np.log(2 * np.pi * self.mse) + 1)
        return deviance


@dataclass(frozen=True)
class Score:
    name: str
    label: str
    """What the page and the terminal call it."""
    formula: Callable[[Totals], Floats]
    help: str
    unit_power: int = 0
    """1 if the score is in the variable's unit, 2 if in its square."""
    reducer: Literal["mean", "sum", "max"] = "mean"
    """How a summary combines the horizons."""
    style: Literal["plain", "signed", "percent"] = "plain"
    digits: int = 2
    """Shown after the decimal point."""
    applies: Callable[[Totals], bool] = lambda _: True

    @property
    def is_count(self) -> bool:
        return self.reducer == "sum"


def _adjusted_r2(t: Totals) -> Floats:
    freedom = t.n - (t.model.features or 0) - 1
    return np.where(freedom > 0, 1 - (1 - t.r2) * (t.n - 1) / freedom, np.nan)


def _has_parameters(t: Totals) -> bool:
    return t.model.parameters is not None


def _has_quantiles(t: Totals) -> bool:
    return len(t.sums) > Field.QUANTILE_PAIRS and bool(t[Field.QUANTILE_PAIRS].any())


# fmt: off
SCORES = (
    Score("due", "due", lambda t: count_due(t.sums),
          "Forecast points whose valid time is in the window.", reducer="sum", digits=0),
    Score("pairs", "pairs", lambda t: t.n,
          "Due points that have a reading to be judged by.", reducer="sum", digits=0),
    Score("nonfinite", "not finite", lambda t: t[Field.NONFINITE],
          "Due points that are NaN, infinite or over 1e100.", reducer="sum", digits=0),
    Score("late", "late", lambda t: t[Field.LATE],
          "Due points that had passed when they arrived, and are not scored.", reducer="sum", digits=0),
    Score("bias", "bias", lambda t: t[Field.ERROR] / t.n,
          "Mean of forecast minus observed; above 0, forecasts run high.", 1, style="signed"),
    Score("mae", "MAE", lambda t: t[Field.ABSOLUTE_ERROR] / t.n,
          "Mean absolute error.", 1),
    Score("max_error", "max error", lambda t: np.where(t.n > 0, t[Field.LARGEST_ERROR], np.nan),
          "Largest absolute error.", 1, reducer="max"),
    Score("mse", "MSE", lambda t: t.mse,
          "Mean squared error.", 2),
    Score("rmse", "RMSE", lambda t: np.sqrt(t.mse),
          "Root mean squared error.", 1),
    Score("rrmse", "RRMSE", lambda t: np.sqrt(t.squared_error / t.squared_observed),
          "RMSE relative to the root mean square of the observations.", digits=4),
    Score("rmsle", "RMSLE", lambda t: np.sqrt(t[Field.SQUARED_LOG_ERROR] / t.n),
          "Root mean squared error of log(1 + value).", digits=4),
    Score("accuracy", "accuracy", lambda t: t[Field.WITHIN_THRESHOLD] / t.n,
          "Share of pairs whose absolute error is under the variable's threshold.",
          style="percent", digits=1),
    Score("r2", "R2", lambda t: t.r2,
          "Share of the observations' variance that the forecasts explain."),
    Score("adjusted_r2", "adjusted R2", _adjusted_r2,
          "R2, adjusted for the model's number of features.",
          applies=lambda t: t.model.features is not None),
    Score("error_variance", "error variance", lambda t: t[Field.ERROR_SPREAD] / t.n,
          "Population variance of the errors.", 2),
    Score("observed_variance", "observed variance", lambda t: t[Field.OBSERVED_SPREAD] / t.n,
          "Population variance of the observations.", 2),
    Score("aic", "AIC", lambda t: (t.deviance + 2 * (t.model.parameters or 0)) / t.n,
          "Akaike information criterion per pair.", applies=_has_parameters),
    Score("bic", "BIC", lambda t: t.deviance + (t.model.parameters or 0) * np.log(t.n),
          "Bayesian information criterion.", digits=0, applies=_has_parameters),
    Score("skill", "skill", lambda t: 1 - np.sqrt(t[Field.MODEL_VS_PERSISTENCE] / t[Field.PERSISTENCE]),
          "1 - RMSE / RMSE of repeating the last reading; above 0, the model is better.",
          style="signed"),
    Score("daily_skill", "daily skill", lambda t: 1 - np.sqrt(t[Field.MODEL_VS_DAILY] / t[Field.DAILY]),
          "1 - RMSE / RMSE of repeating the latest known day; above 0, the model is better.",
          style="signed"),
    Score("pinball", "pinball", lambda t: t[Field.PINBALL] / t[Field.QUANTILE_PAIRS],
          "Mean pinball loss of the forecast quantiles.", 1, applies=_has_quantiles),
    Score("coverage", "coverage", lambda t: t[Field.COVERED] / t[Field.INTERVALS],
          "Share of observations within the outermost quantiles.", style="percent", digits=1,
          applies=_has_quantiles),
    Score("nominal_coverage", "claimed", lambda t: t[Field.NOMINAL] / t[Field.INTERVALS],
          "The coverage that the outermost quantiles claim.", style="percent", digits=1,
          applies=_has_quantiles),
    Score("width", "width", lambda t: t[Field.WIDTH] / t[Field.INTERVALS],
          "Mean distance between the outermost quantiles.", 1, applies=_has_quantiles),
    Score("crossed", "crossed", lambda t: np.where(t[Field.INTERVALS] > 0, t[Field.CROSSED], np.nan),
          "Pairs in which a higher quantile lies below a lower one.", reducer="sum", digits=0,
          applies=_has_quantiles),
)
# fmt: on

AVERAGED = ("r2", "rrmse", "accuracy")
"""The scores that are also averaged over variables."""
DERIVED_HELP = {
    "error_rate": "1 - the accuracy averaged over variables.",
    "first_skilful_horizon": "The first horizon step at which skill is above 0.",
    "last_skilful_horizon": "The last horizon step at which skill is above 0.",
}
"""What the roll-ups add."""
SCORE_NAMES = (*(score.name for score in SCORES), *DERIVED_HELP)
EVENT_HELP = {
    "hits": "Pairs in which the event was forecast and observed.",
    "misses": "Pairs in which the event was observed but not forecast.",
    "false_alarms": "Pairs in which the event was forecast but not observed.",
    "hit_rate": "Share of the observed events that were forecast.",
    "false_alarm_ratio": "Share of the forecast events that were not observed.",
}
"""The scores of each event."""


@dataclass(frozen=True)
class EventCounts:
    """How often one event was caught. Counts add up over sensors and horizons; rates follow from them."""

    variable: int
    counts: Floats
    """Shaped (EVENT_COUNTS, columns)."""

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """Those of EVENT_HELP, each shaped (columns,), with NaN for undefined."""
        hits, misses, false_alarms = self.counts
        with np.errstate(invalid="ignore"):
            return dict(zip(EVENT_COUNTS, self.counts, strict=True)) | {
                "hit_rate": hits / (hits + misses),
                "false_alarm_ratio": false_alarms / (hits + false_alarms),
            }


def count_events(totals: Totals) -> dict[str, EventCounts]:
    return {
        name: EventCounts(row, totals.sums[event_fields(number), row])
        for number, (name, row) in enumerate(totals.events.items())
    }


@np.errstate(all="ignore")
def finish(totals: Totals) -> dict[str, Floats]:
    """The scores that apply, each shaped (variables, cells), with NaN for undefined."""
    scores = {}
    for score in SCORES:
        if score.applies(totals):
            values = scores[score.name] = score.formula(totals)
            if not score.is_count and (infinite := np.isinf(values)).any():
                values[infinite] = np.nan
    return scores
