# The stack, with Grafana at http://127.0.0.1:3000:
#   docker compose up
# The same, with real weather and two forecasters:
#   docker compose -f docker-compose.yml -f config/compose.demo.yml --profile demo up
# Every port is on loopback, and no password is built in. See docs/deployment.md before opening one.
name: forecast-monitor

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-health: &health
  interval: 15s
  timeout: 10s
  start_period: 60s

x-own-image: &own-image
  <<: *service
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0.22
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./config/mosquitto:/mosquitto/config:ro
      - mosquitto:/mosquitto/data
    stop_grace_period: 1m # to save a long queue
    healthcheck:
      <<: *health
      test: [CMD, mosquitto_sub, -h, 127.0.0.1, -p, "1883", -t, health, -E, -W, "5"]

  monitor:
    <<: *own-image
    command: [run, -c, /etc/forecast-monitor/monitor.yml]
    environment:
      FORECAST_MONITOR_BROKER: mqtt://mosquitto:1883
      FORECAST_MONITOR_HTTP_HOSTS: monitor # as Prometheus calls it; add a proxy's name after a comma
    ports: ["127.0.0.1:19883:19883"]
    volumes:
      - ./config/monitor.yml:/etc/forecast-monitor/monitor.yml:ro
      - monitor:/data
    depends_on: [mosquitto]
    # Healthy once subscribed, so that the demo's history is not published to nobody.
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:19883/readyz", trust_env=False).raise_for_status()

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=10GB
      - --web.external-url=http://127.0.0.1:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./config/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.34.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./config/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    environment:
      # Anyone who can reach the port may look. There is no account, so there is no admin/admin.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./config/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  demo:
    <<: *own-image
    profiles: [demo]
    command: [demo, --publish-to, "mqtt://mosquitto:1883"]
    restart: on-failure
    healthcheck:
      disable: true # it serves nothing
    depends_on:
      monitor:
        condition: service_healthy

volumes:
  mosquitto:
  monitor:
  prometheus:
  alertmanager:
  grafana:
