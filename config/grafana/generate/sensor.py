"""The Sensor dashboard."""

from config.grafana.generate.parts import SHARE, dashboard, detail, lines, picker, table, tiles, words
from config.grafana.generate.shared import (
    HELP,
    MODEL,
    POWER,
    SCOPE,
    VERSIONS,
    alerts,
    broken_points,
    by_horizon,
    changes,
    columns,
    events,
    gauge,
    headline,
)


def sensor():
    own = "$model, $sensor, $variable"
    now = f"{own}, $window"
    predicted = "forecast_horizon_predicted_${unit}"
    pickers = [
        MODEL,
        picker("sensor", "label_values(forecast_last_issued_timestamp_seconds{$model}, sensor)", "Sensor"),
        *SCOPE,
        picker("horizon", "label_values(forecast_fleet_horizon_due{$model}, horizon)", "Horizon", sort=3),
    ]
    details = [
        *headline("", own),
        lines(
            "Forecast against observed ($unit)",
            "The latest reading, and what was forecast for that time at the picked horizon.",
            {
                "observed": "forecast_observed_${unit}{$sensor, $variable}",
                "forecast {{lead}} ahead": f"{predicted}{{{own}, $horizon}}",
            },
            width=24,
        ),
        lines(
            "MAE over time ($unit)",
            f"{HELP['mae']} A line a window.",
            {"{{window}}": gauge("", "mae", own)},
            width=8,
        ),
        lines(
            "Coverage: share of points paired",
            "Forecast points that found a reading, out of those due. The scores say nothing of the rest.",
            {"paired": f"forecast_pairs{{{now}}} / (forecast_due{{{now}}} > 0)"},
            *(SHARE, 8),
            min=0,
            max=1,
        ),
        lines(
            "Model or sensor?",
            "1 while the model's errors are well above their own past, or while the sensor has a fault.",
            {
                "degraded": f"forecast_degraded{{{own}}}",
                "sensor: {{fault}}": "forecast_sensor_fault{$sensor, $variable}",
            },
            width=8,
            min=0,
            max=1,
        ),
        changes("$model, $sensor", ["variable"], 16),
        broken_points("", now, 8),
        *by_horizon("", now),
        events("", "$model, $sensor, $window"),
        table(
            "Every score by horizon (errors in $unit)",
            "mse and the variances are in the unit squared. A score that is undefined is left empty.",
            *(["horizon", "lead"], columns("horizon_", now, *POWER), 24),
        ),
    ]
    is_left_out = 'max(forecast_monitor_export_omitted{view="sensor_horizons"})'
    panels = [
        *map(detail, details),
        alerts(", $sensor", ["model", "variable"], 16),
        detail(
            tiles(
                "Sensors' horizons in the scrape",
                "Past export.max_series, detail is left out. Sensors under export.detail keep theirs.",
                is_left_out,
                width=8,
                mappings=words({0: ("Not cut", "green"), 1: ("Left out: see the built-in page", "orange")}),
            )
        ),
    ]
    return dashboard("sensor", "Sensor", "One model on one sensor.", pickers, panels, VERSIONS)
