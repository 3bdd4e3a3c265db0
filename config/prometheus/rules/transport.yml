# Alerts about the monitor, its broker and its disk. Runbook: docs/alerts.md
# The scrape job's name must start with forecast-monitor.
groups:
  - name: forecast-transport
    rules:
      - alert: ForecastMonitorDown
        expr: up{job=~"forecast-monitor.*"} == 0 or absent(up{job=~"forecast-monitor.*"})
        for: 2m
        labels: {severity: critical, stage: transport}
        annotations:
          summary: >-
            {{ with $labels.instance }}Prometheus cannot scrape the monitor at {{ . }}.
            {{- else }}Prometheus has no target in a job named forecast-monitor.{{ end }}
          runbook: docs/alerts.md#forecastmonitordown

      - alert: ForecastBrokerDown
        expr: forecast_monitor_mqtt_connected == 0
        for: 3m
        labels: {severity: critical, stage: transport}
        annotations:
          summary: The monitor at {{ $labels.instance }} is not connected to its broker.
          runbook: docs/alerts.md#forecastbrokerdown

      - alert: ForecastStoreUnwritable
        expr: forecast_monitor_store_writable == 0
        for: 2m
        labels: {severity: critical, stage: transport}
        annotations:
          summary: >-
            The monitor at {{ $labels.instance }} cannot write to its data folder. Messages wait in the broker.
          runbook: docs/alerts.md#forecaststoreunwritable

      - alert: ForecastMonitorNotReady
        expr: |
          forecast_monitor_ready == 0
          and forecast_monitor_mqtt_connected == 1
          and forecast_monitor_store_writable == 1
        for: 3m
        labels: {severity: critical, stage: transport}
        annotations:
          summary: >-
            The monitor at {{ $labels.instance }} is connected, but a subscription was refused or ingestion
            has stopped. /readyz tells which.
          runbook: docs/alerts.md#forecastmonitornotready

      - alert: ForecastMessagesRejected
        expr: |
          increase(forecast_monitor_messages_total{outcome="rejected"}[6h])
            / ignoring (outcome)
          sum without (outcome) (increase(forecast_monitor_messages_total{outcome=~"accepted|rejected"}[6h]))
          > 0.05
          and ignoring (outcome) increase(forecast_monitor_messages_total{outcome="rejected"}[6h]) >= 3
        for: 15m
        keep_firing_for: 1h
        labels: {severity: warning, stage: transport}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the {{ $labels.kind }} messages of the last 6h were rejected
            at {{ $labels.instance }}.
          runbook: docs/alerts.md#forecastmessagesrejected

      - alert: ForecastLimitReached
        expr: increase(forecast_monitor_dropped_values_total{reason=~"too_many_(sensors|models)"}[6h]) > 0
        for: 5m
        labels: {severity: warning, stage: transport}
        annotations:
          summary: >-
            About {{ printf "%.0f" $value }} {{ $labels.kind }} values were refused in the last 6h at
            {{ $labels.instance }}: {{ $labels.reason }}.
          runbook: docs/alerts.md#forecastlimitreached

      # A queue overflows while the monitor is away, so the first term reaches back over a gap in the scrapes.
      # The second holds after the broker has restarted its count.
      - alert: ForecastMessagesLost
        expr: |
          forecast_monitor_broker_dropped_messages_total
            - last_over_time(forecast_monitor_broker_dropped_messages_total[7d] offset 1h) > 0
          or increase(forecast_monitor_broker_dropped_messages_total[1h]) > 0
        for: 1m
        labels: {severity: warning, stage: transport}
        annotations:
          summary: >-
            The broker of {{ $labels.instance }} dropped about {{ printf "%.0f" $value }} messages from a
            client's full queue.
          runbook: docs/alerts.md#forecastmessageslost

      # After a long stop, the count has risen before the first scrape.
      - alert: ForecastSessionLost
        expr: |
          forecast_monitor_mqtt_sessions_lost_total > 0 and on (job, instance) time() - process_start_time_seconds < 3600
          or increase(forecast_monitor_mqtt_sessions_lost_total[1h]) > 0
        for: 1m
        labels: {severity: warning, stage: transport}
        annotations:
          summary: >-
            The broker forgot the session of {{ $labels.instance }}, and with it what was queued
            ({{ printf "%.0f" $value }} in the last hour).
          runbook: docs/alerts.md#forecastsessionlost

      - alert: ForecastFetchFailing
        expr: |
          increase(forecast_monitor_fetch_failures_total[3h]) >= 2
          unless time() - forecast_monitor_fetch_last_success_timestamp_seconds < 3 * 3600
        for: 15m
        labels: {severity: warning, stage: transport}
        annotations:
          summary: >-
            Fetching {{ $labels.source }} failed {{ printf "%.0f" $value }} times in the last 3h, with no success.
          runbook: docs/alerts.md#forecastfetchfailing

      - alert: ForecastSensorsNotExported
        expr: forecast_monitor_export_omitted{view="conditions"} == 1
        for: 15m
        labels: {severity: warning, stage: transport}
        annotations:
          summary: >-
            The scrape of {{ $labels.instance }} has no room for all its sensors' conditions, so some of their alerts
            cannot fire.
          runbook: docs/alerts.md#forecastsensorsnotexported
