# Alerts about readings and forecasts that are missing or unusable. Runbook: docs/alerts.md
#
# The monitor works out each condition, and its page shows the same ones. A rule adds how long one must hold.
groups:
  - name: forecast-data
    rules:
      # Silence does not count while the monitor cannot listen.
      - record: instance:forecast_monitor_ready:lately
        expr: max_over_time(forecast_monitor_ready[3m]) == 1

      - alert: ForecastNothingReceived
        expr: |
          label_replace(
            forecast_monitor_ready == 1 unless forecast_fleet_last_reading_timestamp_seconds,
            "kind", "reading", "", ""
          )
          or label_replace(
            forecast_monitor_ready == 1 unless ignoring (model) forecast_fleet_last_issued_timestamp_seconds,
            "kind", "forecast", "", ""
          )
        for: 2h
        labels: {severity: warning, stage: data}
        annotations:
          summary: The monitor at {{ $labels.instance }} has listened for 2h and holds no {{ $labels.kind }}.
          runbook: docs/alerts.md#forecastnothingreceived

      - alert: ForecastReadingsStopped
        expr: forecast_condition{condition="readings_stopped"} and on (job, instance) instance:forecast_monitor_ready:lately
        for: 10m
        labels: {severity: critical, stage: data}
        annotations:
          summary: >-
            No sensor has sent {{ $labels.instance }} a reading for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#forecastreadingsstopped

      - alert: ForecastModelSilent
        expr: forecast_condition{condition="model_silent"} and on (job, instance) instance:forecast_monitor_ready:lately
        for: 15m
        labels: {severity: critical, stage: data}
        annotations:
          summary: >-
            {{ $labels.model }} has issued no forecast at all for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#forecastmodelsilent

      - alert: ForecastSensorSilent
        expr: forecast_condition{condition="sensor_silent"} and on (job, instance) instance:forecast_monitor_ready:lately
        for: 20m
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            {{ $labels.sensor }} has sent no reading for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#forecastsensorsilent

      - alert: ForecastForecasterSilent
        expr: forecast_condition{condition="forecaster_silent"} and on (job, instance) instance:forecast_monitor_ready:lately
        for: 30m
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            {{ $labels.model }} has issued no forecast for {{ $labels.sensor }} for {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#forecastforecastersilent

      - alert: ForecastSensorFault
        expr: |
          label_replace(
            forecast_condition{condition=~"stuck|out_of_range|spiking|clock_skew"}, "fault", "$1", "condition", "(.*)"
          )
        for: 5m
        keep_firing_for: 1h
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            The {{ $labels.variable }} readings of {{ $labels.sensor }} are faulty: {{ $labels.fault }}.
          runbook: docs/alerts.md#forecastsensorfault

      # The hold starts when a silent sensor is back, which gives it the time to pair again.
      - alert: ForecastNotPairing
        expr: forecast_condition{condition="not_pairing"}
        for: 2h
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            Only {{ $value | humanizePercentage }} of {{ $labels.model }}'s {{ $labels.variable }} forecasts for
            {{ $labels.sensor }} found a reading in the last {{ $labels.window }}.
          runbook: docs/alerts.md#forecastnotpairing

      - alert: ForecastNotANumber
        expr: forecast_condition{condition="nonfinite"}
        for: 10m
        keep_firing_for: 30m
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.model }}'s {{ $labels.variable }} forecasts for
            {{ $labels.sensor }} in the last {{ $labels.window }} were NaN or infinite.
          runbook: docs/alerts.md#forecastnotanumber

      - alert: ForecastLate
        expr: forecast_condition{condition="late"}
        for: 10m
        keep_firing_for: 30m
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.model }}'s {{ $labels.variable }} forecasts for
            {{ $labels.sensor }} in the last {{ $labels.window }} had passed when they arrived, and are not scored.
          runbook: docs/alerts.md#forecastlate

      - alert: ForecastVariableStopped
        expr: forecast_condition{condition="variable_stopped"}
        for: 15m
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            {{ $labels.model }} still forecasts {{ $labels.sensor }}, but has sent no {{ $labels.variable }} for
            {{ $value | humanizeDuration }}.
          runbook: docs/alerts.md#forecastvariablestopped

      - alert: ForecastHorizonShrank
        expr: forecast_condition{condition="horizon_shrank"}
        for: 15m
        keep_firing_for: 30m
        labels: {severity: warning, stage: data}
        annotations:
          summary: >-
            {{ $labels.model }}'s {{ $labels.variable }} forecasts for {{ $labels.sensor }} reach only
            {{ $value | humanizePercentage }} as far ahead as they did.
          runbook: docs/alerts.md#forecasthorizonshrank
