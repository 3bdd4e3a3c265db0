"""The pickers, marks and panels that dashboards share.

Grafana cannot take a unit from a picker, so a score in the variable's unit names it in the title.
"""

from config.grafana.generate.parts import (
    NUMBER,
    SHARE,
    bars,
    colours,
    lines,
    marks,
    picker,
    table,
    tiles,
    words,
)
from pipeline.engine import DERIVED_HELP, EVENT_COUNTS, EVENT_HELP, SCORES
from pipeline.insight import CONDITIONS

HELP = {score.name: score.help for score in SCORES} | DERIVED_HELP
POWER = {score.name: score.unit_power for score in SCORES}
SHARES = {"accuracy", "coverage", "nominal_coverage", "rrmse"}
FIRING = 'ALERTS{alertname=~"Forecast.+", alertstate="firing"'
ABOVE_NIL = colours("red", 0, "green")

_WINDOWS = "max by (window) (last_over_time(forecast_window_seconds[$__range]))"
_WINDOW = {"regex": '/window="([^"]+)"/', "sort": 0}
MONITOR = picker("instance", "label_values(forecast_monitor_build_info, instance)", "Monitor")
MODEL = picker("model", "label_values(forecast_step_seconds, model)", "Model")
SCOPE = [
    picker("variable", "label_values(forecast_fleet_due{$model}, variable)", "Variable", sort=2),
    picker("window", f"query_result(sort({_WINDOWS}))", "Window", **_WINDOW),
    picker("longest", f"query_result(topk(1, {_WINDOWS}))", **_WINDOW),
    picker("unit", "label_values(forecast_variable_info{$variable}, unit)"),
]
_SINCE = "forecast_version_since_timestamp_seconds{$model}"
VERSIONS = [
    marks(
        *("New versions", f"1000 * min by (model, version) ({_SINCE})", "{{model}} {{version}}", "purple"),
        useValueForTime=True,
    ),
    marks(
        "Returns to a version",
        "forecast_model_info{$model} unless forecast_model_info{$model} offset $__interval"
        f" and {_SINCE} offset $__interval",
        *("{{model}} back to {{version}}", "orange"),
    ),
]


def gauge(prefix, score, labels):
    unit = ("", "_${unit}", "_${unit}_squared")[POWER.get(score, 0)]
    return f"forecast_{prefix}{score}{unit}{{{labels}}}"


def columns(prefix, labels, *scores):
    return {
        score: (gauge(prefix, score, labels), {"unit": SHARE if score in SHARES else NUMBER})
        for score in scores
    }


def headline(prefix, labels):
    def now(score, window="$window"):
        return gauge(prefix, score, f"{labels}, {window}")

    return [
        tiles("MAE ($unit)", HELP["mae"], now("mae")),
        tiles("Bias ($unit)", HELP["bias"], now("bias")),
        tiles("Accuracy", HELP["accuracy"], now("accuracy"), SHARE),
        tiles("Skill", HELP["skill"], now("skill"), thresholds=ABOVE_NIL),
        tiles("R2 (${longest})", HELP["r2"], now("r2", "$longest")),
        tiles("Pairs", HELP["pairs"], now("pairs"), "short"),
    ]


def by_horizon(prefix, labels):
    def each(*scores):
        return {score: gauge(f"{prefix}horizon_", score, labels) for score in scores}

    text = "At each lead time, over the window."
    return [
        bars("Error by horizon ($unit)", f"{text} {HELP['bias']}", each("mae", "rmse", "bias", "max_error")),
        bars("Accuracy by horizon", f"{text} {HELP['accuracy']}", each("accuracy"), SHARE),
        bars(
            "Skill by horizon",
            f"skill: {HELP['skill']} daily_skill: {HELP['daily_skill']}",
            each("skill", "daily_skill"),
        ),
        bars(
            "Interval coverage by horizon",
            f"{HELP['coverage']} Honest intervals match their nominal coverage. Empty without quantiles.",
            each("coverage", "nominal_coverage"),
            SHARE,
            width=12,
        ),
        bars(
            "Interval width and pinball loss ($unit)",
            f"width: {HELP['width']} pinball: {HELP['pinball']} Empty without quantiles.",
            each("width", "pinball"),
            width=12,
        ),
    ]


def events(prefix, labels):
    """Of every variable, since each event has its own."""
    each = {
        score.replace("_", " "): (
            gauge(f"{prefix}event_", score, labels),
            {"unit": NUMBER if score in EVENT_COUNTS else SHARE},
        )
        for score in EVENT_HELP
    }
    text = " ".join(f"{score.replace('_', ' ')}: {text}" for score, text in EVENT_HELP.items())
    return table("Events", f"Empty unless the settings name events. {text}", ["event", "variable"], each, 24)


def conditions(width):
    text = "What the built-in page shows. Each raises an alert once it has held for a while. " + " ".join(
        f"{name}: {wording.hint}" for name, wording in CONDITIONS.items()
    )
    # A condition of a whole model, or of all readings, has no count.
    count = 'forecast_fleet_condition_sensors{$instance} or forecast_condition{$instance, sensor=""} * 0'
    return table(
        "Conditions",
        text,
        ["condition", "model", "variable"],
        {"sensors": (count, {"mappings": words({0: ("all", "text")})})},
        width,
        noValue="None",
    )


def changes(labels, keys, width=12):
    text = "For each series that is degraded now: how its errors have changed, and what else happened then."
    column = {"MAE / usual": f"forecast_degraded_mae_ratio{{{labels}}}"}
    return table("What changed", text, [*keys, "change"], column, width, "MAE / usual", noValue="Nothing")


def broken_points(prefix, labels, width=12):
    scores = ("nonfinite", "late", "crossed")
    text = " ".join(f"{score}: {HELP[score]}" for score in scores)
    return lines(
        "Broken points", text, {score: gauge(prefix, score, labels) for score in scores}, "short", width
    )


def alerts(labels, keys, width=12):
    text = "From Prometheus, before inhibition and silences. docs/alerts.md says what to do about each."
    column = {
        "for": (f"time() - (ALERTS_FOR_STATE and ignoring (alertstate) {FIRING}{labels}}})", {"unit": "s"})
    }
    return table("Firing alerts", text, ["severity", "alertname", *keys], column, width, noValue="None")
