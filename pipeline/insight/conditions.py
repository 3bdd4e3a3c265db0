"""What can be wrong. The page shows each of these conditions, and an alert rule reads each from a gauge."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["bad", "warn", "idle", "good"]


@dataclass(frozen=True)
class Wording:
    tone: Tone
    label: str
    hint: str


# The most serious come first: a model is labelled by the first that it has.
# fmt: off
CONDITIONS = {
    "model_silent": Wording("bad", "Silent", "The model has stopped issuing forecasts."),
    "degraded": Wording("bad", "Degraded", "Errors are well above their own past."),
    "nonfinite": Wording("bad", "Not finite", "Forecast values are missing, NaN or infinite."),
    "late": Wording("bad", "Late", "Points had already passed when they arrived, and are not scored."),
    "variable_stopped": Wording("bad", "Variable stopped", "Forecasts still come, but lack this variable."),
    "horizon_shrank": Wording("bad", "Horizon shrank", "Forecasts reach less far ahead than they did."),
    "below_floor": Wording("bad", "Below floor", "Accuracy is under the floor in the settings."),
    "keeps_degrading": Wording("warn", "Keeps degrading", "The alarm is off now, but keeps coming back."),
    "forecaster_silent": Wording("warn", "Forecasts overdue", "They come later than usual."),
    "not_pairing": Wording("warn", "Not pairing", "Forecasts are due, but find no reading."),
    "intervals_too_wide": Wording("warn", "Intervals too wide", "They are far wider than the errors need."),
    "intervals_too_narrow": Wording("warn", "Intervals too narrow", "They hold far less than they claim."),
    "no_skill": Wording("warn", "No skill", "Repeating the last reading is as good at every horizon."),
    # Of the readings, whatever the model.
    "readings_stopped": Wording("bad", "Readings stopped", "No sensor is sending readings."),
    "sensor_silent": Wording("warn", "Sensor silent", "Its readings are overdue."),
    "stuck": Wording("warn", "Stuck", "The sensor repeats one value."),
    "out_of_range": Wording("warn", "Out of range", "The sensor sends impossible values."),
    "spiking": Wording("warn", "Spiking", "Single readings leap and return."),
    "clock_skew": Wording("warn", "Clock skewed", "The sensor's stamps miss their arrival."),
}

STATES = {
    "retired": Wording("idle", "Retired", "The model is no longer watched."),
    "no_evidence": Wording("idle", "No evidence", "No working sensor has a recent pair."),
    "recovered": Wording("idle", "Recovered", "The alarm was on recently."),
    "learning": Wording("idle", "Learning", "The alarm needs more history."),
    "healthy": Wording("good", "Healthy", "Forecasts come, pair, and are as good as usual."),
}
"""What a model is called when it has no condition."""
# fmt: on

WORDING = CONDITIONS | STATES
