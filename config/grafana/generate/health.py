"""The Pipeline health dashboard."""

from config.grafana.generate.parts import SHARE, dashboard, lines, table, tiles, words
from config.grafana.generate.shared import MONITOR, SCOPE, alerts

_TARGET = '{job=~"forecast-monitor.*", $instance}'
"""For the metrics that other jobs have too."""


def health():
    def own(name, labels=""):
        return f"forecast_monitor_{name}{{$instance{labels}}}"

    def state(title, text, query):
        return tiles(title, text, query, mappings=words({1: ("Yes", "green"), 0: ("No", "red")}))

    def rate(name, *keys):
        return f"60 * sum by ({', '.join(keys)}) (rate({own(name)}[$__rate_interval]))"

    def age(gauge):
        now = "scalar(forecast_now_timestamp_seconds{$instance})"
        return f"{now} - forecast_{gauge}_timestamp_seconds{{$instance}}"

    oldest = f"topk(20, {age('last_reading')})"
    panels = [
        state("Scraped", "Whether Prometheus reaches the monitor.", f"up{_TARGET}"),
        state("Ready", "Restored, subscribed and able to store.", own("ready")),
        state("Broker connected", "Whether the MQTT connection is up.", own("mqtt_connected")),
        state("Disk writable", "While it is not, messages wait in the broker.", own("store_writable")),
        tiles("Stored", "Size of the database and its cache.", own("store_bytes"), "bytes"),
        tiles("Series", "In one scrape; export.max_series is the limit.", own("export_series"), "short"),
        lines(
            "Messages a minute",
            "Each message counts once. Ignored ones were not meant for the monitor.",
            {"{{kind}} {{outcome}}": rate("messages_total", "kind", "outcome")},
        ),
        lines(
            "Dropped values a minute",
            "By reason. The log and the built-in page give the topic and the remedy.",
            {"{{kind}} {{reason}}": rate("dropped_values_total", "kind", "reason") + " > 0"},
            noValue="None",
        ),
        lines(
            "Age of the newest data",
            "The newest reading of any sensor, and the newest forecast of each model.",
            {"readings": age("fleet_last_reading"), "{{model}}": age("fleet_last_issued")},
            "s",
        ),
        lines(
            "Delivery delay",
            "From a forecast's issue time to its arrival. Points that pass in that time may be late.",
            {"{{model}}": "forecast_delivery_delay_seconds{$instance}"},
            "s",
        ),
        lines(
            "Share of points late",
            "They had passed when they arrived, and are not scored.",
            {
                "{{model}} {{variable}}": "forecast_fleet_late{$instance, $window}"
                " / (forecast_fleet_due{$instance, $window} > 0)"
            },
            SHARE,
        ),
        lines(
            "Share of points paired",
            "Forecast points that found a reading, out of those due in the window.",
            {
                "{{model}} {{variable}}": "forecast_fleet_pairs{$instance, $window}"
                " / (forecast_fleet_due{$instance, $window} > 0)"
            },
            SHARE,
        ),
        table(
            "Quietest sensors",
            "The 20 with the oldest last reading. Empty if the scrape has no room for sensors.",
            ["sensor"],
            {
                "silent for": oldest,
                "usual gap": f"forecast_reading_interval_seconds{{$instance}} and {oldest}",
            },
            width=8,
            sort="silent for",
            unit="s",
        ),
        table(
            "Sensor faults",
            "Stuck, out of range, spiking or with a skewed clock. Such a sensor makes any model look bad.",
            ["sensor", "variable", "fault"],
            {"state": ("forecast_sensor_fault{$instance}", {"mappings": words({1: ("present", "red")})})},
            width=8,
            noValue="None",
        ),
        alerts(', stage!="scores"', ["instance", "model", "sensor"], 8),
        lines(
            "Losses in the last hour",
            "What the broker dropped (for any client), sessions that it forgot, and failed fetches of URLs.",
            {
                "dropped by the broker": f"increase({own('broker_dropped_messages_total')}[1h])",
                "sessions lost": f"increase({own('mqtt_sessions_lost_total')}[1h])",
                "failed: {{source}}": f"increase({own('fetch_failures_total')}[1h])",
            },
        ),
        table(
            "What the scrape holds",
            "Past export.max_series, views are left out. The built-in page and /api/scores have everything.",
            ["view"],
            {
                "state": (
                    own("export_omitted"),
                    {"mappings": words({0: ("in", "green"), 1: ("left out", "orange")})},
                )
            },
            width=6,
        ),
        table(
            "Models cut from the scrape",
            "With many horizons or sensors, they left a view before the others. Check their step.",
            ["model"],
            {"state": (own("export_cut"), {"mappings": words({1: ("cut", "orange")})})},
            width=6,
            noValue="None",
        ),
        lines(
            "CPU",
            "Share of one core.",
            {"CPU": f"rate(process_cpu_seconds_total{_TARGET}[$__rate_interval])"},
            *(SHARE, 8),
        ),
        lines("Memory", "Resident.", {"memory": f"process_resident_memory_bytes{_TARGET}"}, "bytes", 8),
        lines(
            "Scrape time", "As Prometheus saw it.", {"scrape": f"scrape_duration_seconds{_TARGET}"}, "s", 8
        ),
    ]
    return dashboard("health", "Pipeline health", "Is everything arriving?", [MONITOR, SCOPE[1]], panels)
