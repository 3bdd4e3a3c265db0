"""The Overview dashboard."""

from config.grafana.generate.parts import (
    NUMBER,
    SHARE,
    bars,
    colours,
    dashboard,
    detail,
    lines,
    row,
    table,
    tiles,
    words,
)
from config.grafana.generate.shared import (
    ABOVE_NIL,
    HELP,
    MODEL,
    MONITOR,
    SCOPE,
    SHARES,
    VERSIONS,
    alerts,
    broken_points,
    by_horizon,
    changes,
    columns,
    conditions,
    events,
    gauge,
    headline,
)


def overview():
    model, every_model = "$instance, $model", "$instance, $variable, $window"
    own = f"{model}, $variable"
    now = f"{own}, $window"
    degraded = f'{{{own}, condition="degraded"}}'

    def classic(score, window):
        labels = f"{model}, {window}"
        return {
            "{{variable}}": f"forecast_fleet_{score}{{{labels}}}",
            "average": f"forecast_fleet_{score}_average{{{labels}}}",
        }

    def skilful(end):
        return gauge("fleet_", f"{end}_skilful_horizon", now) + f" * on () forecast_step_seconds{{{model}}}"

    worst = f"on (sensor) topk(20, {gauge('', 'mae', now)})"
    sensors = columns("", now, "mae", "max_error", "bias", "accuracy", "skill", "pairs")
    sensors["state"] = (
        f"forecast_degraded{{{own}}}",
        {"mappings": words({0: ("ok", "green"), 1: ("degraded", "red")})},
    )
    to_sensor = {
        "title": "Open this sensor",
        "url": "/d/forecast-sensor?var-sensor=${__value.raw:percentencode}&${datasource:queryparam}"
        "&${model:queryparam}&${variable:queryparam}&${window:queryparam}&${page:queryparam}&${__url_time_range}",
    }
    verdicts = words({1: ("better", "green"), 0: ("too early to say", "text"), -1: ("worse", "red")})
    merged = {
        score: (
            f"fleet:forecast_{score}:merged{{$variable, $window}}",
            {"unit": SHARE if score in SHARES else NUMBER},
        )
        for score in ("mae", "bias", "rmse", "accuracy", "pairs")
    }
    panels = [
        *headline("fleet_", own),
        lines(
            "MAE over time ($unit)",
            f"{HELP['mae']} A line a window.",
            {"{{window}}": gauge("fleet_", "mae", own)},
        ),
        lines(
            "Accuracy over time",
            f"{HELP['accuracy']} A line a window, and the floor if one is set.",
            {"{{window}}": gauge("fleet_", "accuracy", own), "floor": f"forecast_accuracy_floor{{{own}}}"},
            SHARE,
        ),
        detail(
            table(
                "Worst sensors (errors in $unit)",
                "The 20 with the largest MAE. The state is empty while the usual error is being learnt.",
                ["sensor"],
                {name: (f"{query} and {worst}", settings) for name, (query, settings) in sensors.items()},
                sort="mae",
                links={"sensor": to_sensor},
            )
        ),
        alerts("", ["model", "sensor", "variable"]),
        conditions(8),
        changes(model, ["sensor", "variable"], 10),
        broken_points("fleet_", now, 6),
        row("The ten classic figures"),
        tiles(
            "R2 (${longest})", f"{HELP['r2']} Over the longest window.", classic("r2", "$longest"), width=7
        ),
        tiles("Relative RMSE", HELP["rrmse"], classic("rrmse", "$window"), SHARE, 7),
        tiles("Accuracy by variable", HELP["accuracy"], classic("accuracy", "$window"), SHARE, 7),
        tiles("Error rate", HELP["error_rate"], f"forecast_fleet_error_rate{{{model}, $window}}", SHARE, 3),
        row("By horizon"),
        *by_horizon("fleet_", now),
        row("Were the events caught?"),
        events("fleet_", f"{model}, $window"),
        row("Is it worth running?"),
        tiles(
            "Skilful lead times",
            "The first and the last lead at which the model beats repeating the last reading.",
            {"from": skilful("first"), "to": skilful("last")},
            *("s", 6),
            noValue="None",
        ),
        tiles(
            "Daily skill",
            HELP["daily_skill"],
            gauge("fleet_", "daily_skill", now),
            width=6,
            thresholds=ABOVE_NIL,
        ),
        tiles(
            "Degraded sensors",
            "Those whose errors are well above their own past.",
            f"forecast_fleet_condition_sensors{degraded} or 0 * forecast_fleet_judged_sensors{degraded}",
            width=6,
            thresholds=colours("green", 1, "red"),
            noValue="Learning",
        ),
        tiles(
            "Against the champion",
            "A Diebold-Mariano test on the cases that both forecast. Name a champion in the settings.",
            f"forecast_challenger_verdict{{{now}}}",
            width=6,
            mappings=verdicts,
            noValue="Not a challenger",
        ),
        table(
            "Models side by side (errors in $unit)",
            "Each over its own horizons and sensors. The last two columns compare like with like.",
            ["model"],
            columns("fleet_", every_model, "mae", "bias", "accuracy", "skill", "daily_skill", "pairs", "late")
            | {
                "mae - champion's": f"forecast_challenger_mae_difference_${{unit}}{{{every_model}}}",
                "verdict": (f"forecast_challenger_verdict{{{every_model}}}", {"mappings": verdicts}),
            },
            width=16,
        ),
        bars(
            "MAE minus the champion's ($unit)",
            "On shared cases. Below 0, the picked model is ahead. Empty for the champion itself.",
            {"difference": f"forecast_challenger_horizon_mae_difference_${{unit}}{{{now}}}"},
        ),
        row("All monitors"),
        table(
            "Models across all monitors (errors in $unit)",
            "Merged by the recording rules. With one monitor, these are its own figures.",
            *(["job", "model"], merged, 24),
        ),
    ]
    text = "How good each model is, across the sensors of one monitor."
    return dashboard("overview", "Overview", text, [MONITOR, MODEL, *SCOPE], panels, VERSIONS)
