# Alerts show at http://127.0.0.1:9093, and go nowhere else until you fill in the receivers.
receivers:
  - name: page
    # webhook_configs:
    #   - url: https://pager.example.org/hook
  - name: notify
    # webhook_configs:
    #   - url: https://chat.example.org/hook

route:
  receiver: notify
  # One message for all the sensors of a model.
  group_by: [alertname, job, model]
  group_wait: 1m
  group_interval: 15m
  repeat_interval: 1d
  routes:
    - matchers: [severity = critical]
      receiver: page
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h
    - matchers: [severity = info]
      repeat_interval: 4d

# A cause silences what follows from it. Alerts about a whole fleet have no `instance`.
inhibit_rules:
  - source_matchers:
      - alertname =~ "Forecast(MonitorDown|BrokerDown|StoreUnwritable|MonitorNotReady)"
    target_matchers: &data_and_scores
      - alertname =~ "Forecast.+"
      - stage =~ "data|scores"
    equal: [job, instance]
  # Not part of the rule above: Alertmanager 0.33 may let a target through that is also one of the sources.
  - source_matchers:
      - alertname = ForecastReadingsStopped
    target_matchers: *data_and_scores
    equal: [job, instance]
  - source_matchers:
      - alertname =~ "Forecast(MonitorDown|BrokerDown|StoreUnwritable|MonitorNotReady|ReadingsStopped)"
    target_matchers:
      - alertname =~ "ForecastFleet.+"
    equal: [job]

  - source_matchers:
      - alertname = ForecastModelSilent
    target_matchers: *data_and_scores
    equal: [job, instance, model]
  - source_matchers:
      - alertname = ForecastModelSilent
    target_matchers:
      - alertname =~ "ForecastFleet.+"
    equal: [job, model]

  - source_matchers:
      - alertname = ForecastSensorSilent
    target_matchers:
      - alertname =~ "Forecast.+"
      - model != ""
    equal: [job, sensor]
  - source_matchers:
      - alertname = ForecastForecasterSilent
    target_matchers: &sensor_scores
      - alertname =~ "Forecast(Degraded|KeepsDegrading|AccuracyLow|NotPairing)"
    equal: [job, model, sensor]
  - source_matchers:
      - alertname = ForecastSensorFault
    target_matchers: *sensor_scores
    equal: [job, sensor, variable]

  - source_matchers:
      - alertname =~ "ForecastFleet.+"
    target_matchers:
      - alertname =~ "Forecast(Degraded|AccuracyLow)"
    equal: [job, model, variable]
