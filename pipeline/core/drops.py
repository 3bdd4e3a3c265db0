"""Why a value is dropped, and what the user can do about it. A reason's name is a Prometheus label."""

from enum import StrEnum

from msgspec import Struct


class Reason(StrEnum):
    remedy: str

    def __new__(cls, name: str, remedy: str = "") -> "Reason":
        reason = str.__new__(cls, name)
        reason._value_ = name
        reason.remedy = remedy
        return reason

    # Found while decoding.
    TOO_LARGE = "too_large", "send smaller messages, or raise limits.payload_bytes"
    TOO_DEEP = "too_deep", "flatten the payload, or raise limits.nesting"
    MALFORMED = "malformed", "send JSON in the documented shape, or set the source's format"
    NO_VALUE = "no_value", "name the fields after the variables, or map them in the source"
    NOT_A_NUMBER = "not_a_number", "send a number, or leave the variable out"
    BAD_TIME = "bad_time", "write times as ISO 8601 or Unix time, and steps as seconds or like 5m"
    NO_NAME = "no_name", "capture {sensor} and {model} in the topic, or send keys of those names"
    UNEQUAL_LISTS = "unequal_lists", "send one value for each valid time"
    WRONG_UNIT = "wrong_unit", "set the source's units, or give the variable a unit of the same quantity"
    DAILY_EXTREMES = "daily_extremes", "ask the service for its hourly forecast"
    BAD_QUANTILE = "bad_quantile", "list quantiles by variable, then by a level between 0 and 1"

    # Found on arrival.
    UNKNOWN_TIME = "unknown_time", "stamp the message: a retained, queued or replayed one has no other time"

    # Found by the engine.
    OUT_OF_RANGE = "out_of_range", "check the sensor and its unit, or widen the variable's range"
    FUTURE = "future", "check the sender's clock and the source's timezone"
    EXPIRED = "expired", "check the sender's clock; for a replay, run with --clock event"
    NOT_A_FORECAST = "not_a_forecast", "only points valid after their issue time are scored"
    DUPLICATE = "duplicate", "nothing to do: a repeat counts once"
    CONFLICT = "conflict", "the first value stands; give each sensor and model a name of its own"
    NAME_TOO_LONG = "name_too_long", "use a shorter name, or raise limits.name_length"
    TOO_MANY_POINTS = "too_many_points", "send shorter forecasts, or raise limits.points"
    TOO_FAR_AHEAD = "too_far_ahead", "check the valid times and the step, or raise limits.horizon"
    TOO_MANY_HORIZONS = (
        "too_many_horizons",
        "the points are stored, and are scored once models.NAME.step is right or limits.horizons is raised",
    )
    TOO_MANY_QUANTILES = "too_many_quantiles", "keep to fewer levels, or raise limits.quantiles"
    TOO_MANY_SENSORS = "too_many_sensors", "narrow the topics, or raise limits.sensors"
    TOO_MANY_MODELS = "too_many_models", "put a redeployment in `version`, or raise limits.models"
    SET_ASIDE = (
        "set_aside",
        "please report the error in the log; the message is kept, and the next release tries it",
    )


class Drop(Struct, gc=False):
    reason: Reason
    detail: str = ""
    """What was seen, in a few words. It may quote the user's text, so escape it on output."""
    count: int = 1
    """Values lost; 1 for a message whose values could not be counted."""
