# Settings of forecast-monitor. Every key is optional, and those that are set here have their default values.
# Check a change with: forecast-monitor check-config -c config/monitor.yml
# FORECAST_MONITOR_* variables beat this file: docker-compose.yml sets the broker and the address that way.

mqtt:
  url: mqtt://127.0.0.1:1883 # or mqtts://, ws://, wss://
  # username: monitor
  # password_file: /run/secrets/mqtt-password

http:
  listen: 127.0.0.1:19883
  # token_file: /run/secrets/http-token

readings:
  - topic: "sensors/{sensor}"
  # - format: zigbee2mqtt

forecasts:
  - topic: "forecasts/{model}/{sensor}"
  # - format: open-meteo
  #   url: https://api.open-meteo.com/v1/forecast?latitude=52.52&longitude=13.41&hourly=temperature_2m,relative_humidity_2m
  #   sensor: garden

timezone: UTC # of time stamps that carry no zone

# The alerts judge the shortest window, and compare it with the longest.
windows: [24h, 7d]
retention: 400d

# A forecast is accurate if its error is under the threshold.
variables:
  temperature:
    threshold: 1
    # accuracy_floor: 0.8 # alert below this share; watch a week first to learn what is normal
  humidity:
    threshold: 10
  # co2: {unit: ppm, threshold: 50}

models:
  # lstm: {parameters: 1200, features: 6} # for AIC, BIC and adjusted R2
  # arima: {retired: true} # no gauges and no alerts

# champion: lstm # every other model is tested against this one

export:
  max_series: 100000
