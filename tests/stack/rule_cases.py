"""Made-up scrapes for promtool: a sound installation, and what may go wrong with it.

A value is a number that stays, or a series in promtool's notation with a sample every five minutes.
When a condition holds is the monitor's affair, and is tested with the status.
"""

from dataclasses import dataclass, field

MINUTE, HOUR, DAY = 60, 3600, 86_400
NOW = 1_700_000_000
SENSORS = ("attic", 'say "hi"\\', "cellar")
ATTIC, ODD, _ = SENSORS
SHORT, LONG = "12h", "4d"
MODEL = {"model": "lstm"}
CO2 = MODEL | {"variable": "co2"}
RECENT, USUAL = CO2 | {"window": SHORT}, CO2 | {"window": LONG}
FIRST = {"horizon": "1", "lead": "5m"}


def one(name, value, **labels):
    return {(name, *sorted(labels.items())): value}


def condition(name, value, *sensors, **labels):
    """Without sensors, of the model or the readings as a whole."""
    if not sensors:
        return one("forecast_condition", value, condition=name, **labels)
    counted = {key: text for key, text in labels.items() if key != "window"}
    series = one("forecast_fleet_condition_sensors", len(sensors), condition=name, **counted)
    for sensor in sensors:
        series |= one("forecast_condition", value, condition=name, sensor=sensor, **labels)
    return series


def judged(name, sensors):
    return one("forecast_fleet_judged_sensors", sensors, condition=name, **CO2)


def scores(*sensors, window=RECENT, **values):
    series = {}
    for name, value in values.items():
        for sensor in sensors:
            series |= one(f"forecast_{name}", value, sensor=sensor, **window)
        if not sensors:
            series |= one(f"forecast_fleet_horizon_{name}", value, **window, **FIRST)
    return series


def degraded(*sensors):
    return condition("degraded", 1, *sensors, **CO2)


def stuck(sensor):
    fault = one("forecast_sensor_fault", 1, sensor=sensor, variable="co2", fault="stuck")
    return fault | condition("stuck", 1, sensor, variable="co2")


def own(name, value, **labels):
    return one(f"forecast_monitor_{name}", value, **labels)


READINGS = one("forecast_fleet_last_reading_timestamp_seconds", NOW)
FORECASTS = one("forecast_fleet_last_issued_timestamp_seconds", NOW, **MODEL)
SOUND = (
    one("up", 1)
    | own("ready", 1)
    | own("mqtt_connected", 1)
    | own("store_writable", 1)
    | own("messages_total", "0+10x99", kind="reading", outcome="accepted")
    | own("messages_total", 0, kind="reading", outcome="rejected")
    | own("export_omitted", 0, view="conditions")
    | own("export_omitted", 1, view="sensor_horizons")
    | one("forecast_now_timestamp_seconds", NOW)
    | one("forecast_window_seconds", 12 * HOUR, window=SHORT)
    | one("forecast_window_seconds", DAY, window="1d")
    | one("forecast_window_seconds", 4 * DAY, window=LONG)
    | READINGS
    | FORECASTS
    | scores(*SENSORS, due=144, pairs=144, nonfinite=0, mae_ppm=10, accuracy=0.35)
    | scores(*SENSORS, window=USUAL, due=1152, pairs=1152, nonfinite=0, mae_ppm=10, accuracy=0.35)
    | judged("degraded", 3)
    | judged("below_floor", 3)
    | scores(pairs=432, mae_ppm=10, accuracy=0.35)
    | scores(window=USUAL, pairs=3456, mae_ppm=10, accuracy=0.35, skill=0.1)
    | one("forecast_fleet_pairs", 3456, **USUAL)
)
FLOOR = one("forecast_accuracy_floor", 0.3, **CO2)


@dataclass
class Case:
    name: str
    changes: dict
    """None takes a series away."""
    alerts: dict = field(default_factory=dict)
    """All that fires: how many of each alert, or the labels and the summary of its only one."""
    minutes: int = 0
    """How long to watch, if that is longer than the holds."""


def _told(alert, name, value, summary, changes=None, **labels):
    """A condition raises one alert, which has its labels."""
    series = one("forecast_condition", value, condition=name, **labels) | (changes or {})
    return Case(name, series, {alert: (labels | {"condition": name}, summary)})


def _fetching(failures, success):
    series = own("fetch_failures_total", failures, source="weather")
    return series | own("fetch_last_success_timestamp_seconds", success, source="weather")


def _challenger(verdict):
    series = one("forecast_challenger_verdict", verdict, champion="arima", **USUAL)
    return series | one("forecast_challenger_mae_difference_ppm", -1.5, champion="arima", **USUAL)


READING = {"kind": "reading"}
ONE = {"sensor": ODD} | RECENT
SERIES = {"sensor": ODD} | CO2
DOWN = own("mqtt_connected", 0) | own("ready", 0)

# fmt: off
CASES = [
    Case("all is well", {}),
    Case("monitor down", dict.fromkeys(SOUND) | one("up", 0),
         {"MonitorDown": ({}, "Prometheus cannot scrape the monitor at host.")}),
    Case("monitor not among the targets", dict.fromkeys(SOUND), {"MonitorDown": 1}),
    Case("broker down, and so all is silent",
         DOWN | condition("readings_stopped", DAY) | condition("forecaster_silent", DAY, ATTIC, **MODEL),
         {"BrokerDown": ({}, "The monitor at host is not connected to its broker.")}),
    Case("disk full", own("store_writable", 0) | own("ready", 0), {"StoreUnwritable": 1}),
    Case("subscription refused", own("ready", 0), {"MonitorNotReady": 1}),
    Case("a fifth is rejected", own("messages_total", "0+2.5x99", **READING, outcome="rejected"),
         {"MessagesRejected": (READING, "20% of the reading messages of the last 6h were rejected at host.")},
         60),
    Case("a few are rejected", own("messages_total", "0+0.4x99", **READING, outcome="rejected"), {}, 60),
    Case("the one message of the day is rejected",
         own("messages_total", "0 1x99", kind="forecast", outcome="rejected")),
    Case("too many sensors", own("dropped_values_total", "0+1x99", **READING, reason="too_many_sensors"),
         {"LimitReached": 1}, 15),
    Case("repeats", own("dropped_values_total", "0+1x99", **READING, reason="duplicate")),
    Case("the queue overflowed during a long absence",
         own("broker_dropped_messages_total", "5 stale _x30 47x9"),
         {"MessagesLost": ({}, "The broker of host dropped about 42 messages from a client's full queue.")},
         180),
    Case("drops after the broker's restart", own("broker_dropped_messages_total", "500 0 7x9"),
         {"MessagesLost": 1}, 20),
    Case("drops long ago", own("broker_dropped_messages_total", 500), {}, 70),
    Case("session lost", own("mqtt_sessions_lost_total", "0 1x9"), {"SessionLost": 1}, 15),
    Case("session lost in a long stop",
         own("mqtt_sessions_lost_total", "0 stale _x30 1x9") | one("process_start_time_seconds", 9600),
         {"SessionLost": 1}, 180),
    Case("session lost long ago",
         own("mqtt_sessions_lost_total", 1) | one("process_start_time_seconds", -DAY)),
    Case("fetching fails", _fetching("0+1x99", -DAY), {"FetchFailing": 1}, 40),
    Case("fetching never worked", _fetching("0+1x99", None), {"FetchFailing": 1}, 40),
    Case("fetching works now and then", _fetching("0+1x99", 0), {}, 40),
    Case("a daily fetch is not due", _fetching(9, -20 * HOUR)),
    Case("no room for conditions", own("export_omitted", 1, view="conditions"), {"SensorsNotExported": 1}),

    Case("no forecast ever came", dict.fromkeys(FORECASTS),
         {"NothingReceived": ({"kind": "forecast"},
         "The monitor at host has listened for 2h and holds no forecast.")}),
    Case("nothing ever came", dict.fromkeys(READINGS | FORECASTS), {"NothingReceived": 2}),
    _told("ReadingsStopped", "readings_stopped", HOUR, "No sensor has sent host a reading for 1h 0m 0s."),
    _told("ModelSilent", "model_silent", HOUR, "lstm has issued no forecast at all for 1h 0m 0s.", **MODEL),
    _told("SensorSilent", "sensor_silent", DAY, f"{ODD} has sent no reading for 1d 0h 0m 0s.", sensor=ODD),
    _told("ForecasterSilent", "forecaster_silent", HOUR,
          f"lstm has issued no forecast for {ODD} for 1h 0m 0s.", sensor=ODD, **MODEL),
    _told("NotPairing", "not_pairing", 0,
          f"Only 0% of lstm's co2 forecasts for {ODD} found a reading in the last 12h.", **ONE),
    _told("NotANumber", "nonfinite", 1,
          f"100% of lstm's co2 forecasts for {ODD} in the last 12h were NaN or infinite.", **ONE),
    _told("Late", "late", 0.5, f"50% of lstm's co2 forecasts for {ODD} in the last 12h had passed when they "
          "arrived, and are not scored.", **ONE),
    _told("VariableStopped", "variable_stopped", HOUR,
          f"lstm still forecasts {ODD}, but has sent no co2 for 1h 0m 0s.", **SERIES),
    _told("HorizonShrank", "horizon_shrank", 0.25,
          f"lstm's co2 forecasts for {ODD} reach only 25% as far ahead as they did.", **SERIES),
    Case("a stuck sensor", stuck(ATTIC), {"SensorFault": (
        {"sensor": ATTIC, "variable": "co2", "fault": "stuck", "condition": "stuck"},
         "The co2 readings of attic are faulty: stuck.")}),
    *(Case(fault, condition(fault, 1, ATTIC, variable="co2"), {"SensorFault": 1})
      for fault in ("out_of_range", "spiking", "clock_skew")),

    _told("Degraded", "degraded", 1,
          f"lstm's co2 forecasts for {ODD} have degraded. Running <low>: MAE 3.14 times the usual.",
          one("forecast_degraded_mae_ratio", 3.141, change="Running <low>", **SERIES), **SERIES),
    Case("all degraded", degraded(*SENSORS), {"Degraded": 3, "FleetDegraded": (
        CO2, "lstm's co2 forecasts have degraded for 3 sensors, which is most of them.")}),
    Case("half degraded", degraded(*SENSORS) | judged("degraded", 6), {"Degraded": 3}),
    Case("two of three degraded", degraded(ATTIC, ODD), {"Degraded": 2}),
    _told("KeepsDegrading", "keeps_degrading", 3,
          f"lstm's co2 forecasts for {ODD} are as good as usual now, but have degraded 3 times of late.",
          **SERIES),
    _told("AccuracyLow", "below_floor", 0,
          f"lstm's co2 accuracy for {ODD} is 0% over the last 12h, below the floor of 30%.", FLOOR, **ONE),
    Case("accuracy low for all", FLOOR | condition("below_floor", 0.25, *SENSORS, **RECENT),
         {"AccuracyLow": 3, "FleetAccuracyLow": (
             CO2, "lstm's co2 accuracy is below its floor for 3 sensors, which is most of them.")}),
    Case("accuracy low for half",
         FLOOR | condition("below_floor", 0.25, *SENSORS, **RECENT) | judged("below_floor", 6),
         {"AccuracyLow": 3}),
    _told("IntervalsTooWide", "intervals_too_wide", 10,
          f"lstm's co2 intervals for {ODD} in the last 12h were 10.0 times as wide as its errors call for.",
          **ONE),

    _told("NoSkill", "no_skill", -0.2, "Over the last 4d, repeating the last co2 reading was as good as lstm "
          "at every horizon (best skill -0.20).", **USUAL),
    _told("IntervalsTooNarrow", "intervals_too_narrow", 0.3, "Over the last 4d, lstm's co2 intervals missed "
          "30% of the readings beyond the share that they allow for.", **USUAL),
    Case("challenger better", _challenger(1), {"ChallengerBetter": (USUAL | {"champion": "arima"},
         "Over the last 4d, lstm forecast co2 better than arima: its MAE differs by -1.5.")}),
    Case("challenger undecided", _challenger(0)),
    Case("challenger worse", _challenger(-1)),
]
# fmt: on
