# Alerts about the quality of forecasts. Needs fleet.yml. Runbook: docs/alerts.md
#
# A fleet alert pages only if most sensors of all monitors agree, and at least three, so one wild sensor
# wakes nobody. A sensor's alert holds longer than the fleet's, so that the page can stand in for it.
groups:
  - name: forecast-scores
    rules:
      - alert: ForecastFleetDegraded
        expr: |
          sum by (job, model, variable) (forecast_fleet_condition_sensors{condition="degraded"}) >= 3
          > 0.5 * sum by (job, model, variable) (forecast_fleet_judged_sensors{condition="degraded"})
        for: 10m
        keep_firing_for: 30m
        labels: {severity: critical, stage: scores}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} forecasts have degraded for {{ $value }} sensors,
            which is most of them.
          runbook: docs/alerts.md#forecastfleetdegraded

      - alert: ForecastDegraded
        expr: forecast_condition{condition="degraded"}
        for: 15m
        keep_firing_for: 30m
        labels: {severity: warning, stage: scores}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} forecasts for {{ $labels.sensor }} have degraded.{{
            range printf "forecast_degraded_mae_ratio{instance=%q,model=%q,sensor=%q,variable=%q}"
            $labels.instance $labels.model $labels.sensor $labels.variable | query
            }} {{ .Labels.change }}: MAE {{ printf "%.3g" .Value }} times the usual.{{ end }}
          runbook: docs/alerts.md#forecastdegraded

      - alert: ForecastKeepsDegrading
        expr: forecast_condition{condition="keeps_degrading"}
        for: 1h
        keep_firing_for: 1d
        labels: {severity: warning, stage: scores}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} forecasts for {{ $labels.sensor }} are as good as usual
            now, but have degraded {{ $value }} times of late.
          runbook: docs/alerts.md#forecastkeepsdegrading

      - alert: ForecastFleetAccuracyLow
        expr: |
          sum by (job, model, variable) (forecast_fleet_condition_sensors{condition="below_floor"}) >= 3
          > 0.5 * sum by (job, model, variable) (forecast_fleet_judged_sensors{condition="below_floor"})
        for: 30m
        keep_firing_for: 30m
        labels: {severity: critical, stage: scores}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} accuracy is below its floor for {{ $value }} sensors,
            which is most of them.
          runbook: docs/alerts.md#forecastfleetaccuracylow

      - alert: ForecastAccuracyLow
        expr: forecast_condition{condition="below_floor"}
        for: 1h
        keep_firing_for: 30m
        labels: {severity: warning, stage: scores}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} accuracy for {{ $labels.sensor }} is
            {{ $value | humanizePercentage }} over the last {{ $labels.window }}, below the floor of
            {{ range printf "forecast_accuracy_floor{instance=%q,model=%q,variable=%q}"
            $labels.instance $labels.model $labels.variable | query }}{{ .Value | humanizePercentage }}{{ end }}.
          runbook: docs/alerts.md#forecastaccuracylow

      - alert: ForecastIntervalsTooWide
        expr: forecast_condition{condition="intervals_too_wide"}
        for: 1h
        keep_firing_for: 6h
        labels: {severity: warning, stage: scores}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} intervals for {{ $labels.sensor }} in the last
            {{ $labels.window }} were {{ printf "%.1f" $value }} times as wide as its errors call for.
          runbook: docs/alerts.md#forecastintervalstoowide

      # Advice, from the longest window of each monitor.
      - alert: ForecastNoSkill
        expr: forecast_condition{condition="no_skill"}
        for: 6h
        keep_firing_for: 6h
        labels: {severity: info, stage: scores}
        annotations:
          summary: >-
            Over the last {{ $labels.window }}, repeating the last {{ $labels.variable }} reading was as good as
            {{ $labels.model }} at every horizon (best skill {{ printf "%.2f" $value }}).
          runbook: docs/alerts.md#forecastnoskill

      - alert: ForecastIntervalsTooNarrow
        expr: forecast_condition{condition="intervals_too_narrow"}
        for: 6h
        keep_firing_for: 6h
        labels: {severity: info, stage: scores}
        annotations:
          summary: >-
            Over the last {{ $labels.window }}, {{ $labels.model }}'s {{ $labels.variable }} intervals missed
            {{ $value | humanizePercentage }} of the readings beyond the share that they allow for.
          runbook: docs/alerts.md#forecastintervalstoonarrow

      - alert: ForecastChallengerBetter
        expr: |
          forecast_challenger_verdict == 1 and ignoring (champion) forecast_fleet_pairs >= 500
          and on (job, window) job:forecast_window_seconds:longest
        for: 6h
        keep_firing_for: 6h
        labels: {severity: info, stage: scores}
        annotations:
          summary: >-
            Over the last {{ $labels.window }}, {{ $labels.model }} forecast {{ $labels.variable }} better than
            {{ $labels.champion }}: its MAE differs by
            {{ range printf "{__name__=~'forecast_challenger_mae_difference_.+',instance=%q,model=%q,variable=%q,window=%q}"
            $labels.instance $labels.model $labels.variable $labels.window | query }}{{ printf "%.3g" .Value }}{{ end }}.
          runbook: docs/alerts.md#forecastchallengerbetter
