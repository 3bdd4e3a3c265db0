"""Made-up scrapes for promtool: a sound installation, and what may go wrong with it.

A value is a number that stays, or a series in promtool's notation with a sample every five minutes.
The monitor's clock stands years from Prometheus's, as in a replay.
"""

from dataclasses import dataclass, field

from pipeline.web.page.health import PATIENCE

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


def readings(age, gap, *sensors):
    """Without sensors, of the fleet."""
    return _cadence("last_reading", "reading", age, gap, sensors)


def issues(age, gap, *sensors):
    return _cadence("last_issued", "issue", age, gap, sensors, **MODEL)


def _cadence(last, event, age, gap, sensors, **labels):
    series, prefix = {}, "forecast_" if sensors else "forecast_fleet_"
    for own in [{"sensor": sensor} for sensor in sensors] or [{}]:
        series |= one(f"{prefix}{last}_timestamp_seconds", NOW - age, **labels, **own)
        series |= one(f"{prefix}{event}_interval_seconds", gap, **labels, **own)
    return series


def scores(*sensors, window=RECENT, **values):
    series = {}
    for name, value in values.items():
        for sensor in sensors:
            series |= one(f"forecast_{name}", value, sensor=sensor, **window)
        if not sensors:
            series |= one(f"forecast_fleet_horizon_{name}", value, **window, **FIRST)
    return series


def degraded(*sensors):
    return scores(*sensors, window=CO2, degraded=1)


def stuck(sensor):
    return one("forecast_sensor_fault", 1, sensor=sensor, variable="co2", fault="stuck")


def own(name, value, **labels):
    return one(f"forecast_monitor_{name}", value, **labels)


SOUND = (
    one("up", 1)
    | own("ready", 1)
    | own("mqtt_connected", 1)
    | own("store_writable", 1)
    | own("messages_total", "0+10x99", kind="reading", outcome="accepted")
    | own("messages_total", 0, kind="reading", outcome="rejected")
    | own("export_omitted", 0, view="sensors")
    | own("export_omitted", 1, view="sensor_horizons")
    | one("forecast_now_timestamp_seconds", NOW)
    | one("forecast_window_seconds", 12 * HOUR, window=SHORT)
    | one("forecast_window_seconds", DAY, window="1d")
    | one("forecast_window_seconds", 4 * DAY, window=LONG)
    | readings(MINUTE, 5 * MINUTE)
    | readings(MINUTE, 5 * MINUTE, *SENSORS)
    | issues(MINUTE, 5 * MINUTE)
    | issues(MINUTE, 5 * MINUTE, *SENSORS)
    | scores(*SENSORS, due=144, pairs=144, nonfinite=0, mae_ppm=10, accuracy=0.35)
    | scores(*SENSORS, window=USUAL, due=1152, pairs=1152, nonfinite=0, mae_ppm=10, accuracy=0.35)
    | scores(*SENSORS, window=CO2, degraded=0)
    | scores(pairs=432, mae_ppm=10, accuracy=0.35)
    | scores(window=USUAL, pairs=3456, mae_ppm=10, accuracy=0.35, skill=0.1)
    | one("forecast_fleet_pairs", 3456, **USUAL)
)
NO_SENSORS = {key: None for key in SOUND if "sensor" in dict(key[1:])}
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


def _by_cadence(name, gap):
    """To the second, the rules and the built-in page call the same silences a trouble."""
    quiet, idle = (int(PATIENCE[kind](gap * 1000)) // 1000 for kind in ("reading", "forecast"))
    assert min(quiet, idle) >= 2 * gap, "one missed message is no trouble"
    yield Case(f"{name} readings, late", readings(quiet, gap) | readings(quiet, gap, *SENSORS))
    yield Case(f"{name} forecasts, late", issues(idle, gap) | issues(idle, gap, *SENSORS))
    yield Case(f"{name} sensor, silent", readings(quiet + 1, gap, ATTIC), {"SensorSilent": 1})
    yield Case(f"{name} readings, stopped", readings(quiet + 1, gap), {"ReadingsStopped": 1})
    yield Case(f"{name} forecaster, silent", issues(idle + 1, gap, ATTIC), {"ForecasterSilent": 1})
    yield Case(f"{name} model, silent", issues(idle + 1, gap), {"ModelSilent": 1})


def _by_pairs(name, pairs):
    counts = scores(ATTIC, pairs=pairs, due=pairs) | scores(ATTIC, window=USUAL, pairs=8 * pairs)
    alerts = {"ErrorRose": 1} if pairs >= 20 else {}
    return Case(f"{name}, error tripled", counts | scores(ATTIC, mae_ppm=30), alerts)


def _fetching(failures, success):
    series = own("fetch_failures_total", failures, source="weather")
    return series | own("fetch_last_success_timestamp_seconds", success, source="weather")


def _coverage(share):
    return one("forecast_fleet_coverage", share, **USUAL) | one(
        "forecast_fleet_nominal_coverage", 0.8, **USUAL
    )


def _challenger(verdict):
    series = one("forecast_challenger_verdict", verdict, champion="arima", **USUAL)
    return series | one("forecast_challenger_mae_difference_ppm", -1.5, champion="arima", **USUAL)


READING = {"kind": "reading"}
ONE = {"sensor": ODD} | RECENT
MORE = scores(*"xyz", pairs=144, mae_ppm=10, accuracy=0.4)
MORE |= scores(*"xyz", window=USUAL, pairs=1152, mae_ppm=10)
DOWN = own("mqtt_connected", 0) | own("ready", 0)

# fmt: off
CASES = [
    Case("all is well", {}),
    Case("monitor down", dict.fromkeys(SOUND) | one("up", 0),
         {"MonitorDown": ({}, "Prometheus cannot scrape the monitor at host.")}),
    Case("monitor not among the targets", dict.fromkeys(SOUND), {"MonitorDown": 1}),
    Case("broker down, and so all is silent", DOWN | readings(DAY, MINUTE) | issues(DAY, MINUTE, ATTIC),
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
    Case("session lost long ago", own("mqtt_sessions_lost_total", 1)),
    Case("fetching fails", _fetching("0+1x99", -DAY), {"FetchFailing": 1}, 40),
    Case("fetching never worked", _fetching("0+1x99", None), {"FetchFailing": 1}, 40),
    Case("fetching works now and then", _fetching("0+1x99", 0), {}, 40),
    Case("a daily fetch is not due", _fetching(9, -20 * HOUR)),
    Case("no room for sensors", NO_SENSORS | own("export_omitted", 1, view="sensors"),
         {"SensorsNotExported": 1}),

    *_by_cadence("1-minute", MINUTE), *_by_cadence("hourly", HOUR), *_by_cadence("daily", DAY),
    Case("a fast sensor pauses", readings(10 * MINUTE, 1, ATTIC) | readings(10 * MINUTE, 1)),
    Case("a silent sensor that nothing forecasts", readings(DAY, MINUTE, "shed")),
    Case("a sensor is silent, and so nothing pairs", readings(DAY, MINUTE, ODD) | scores(ODD, pairs=0),
         {"SensorSilent": ({"sensor": ODD}, f"{ODD} has sent no reading for 1d 0h 0m 0s.")}),
    Case("no forecast ever came", dict.fromkeys(issues(0, 0)),
         {"NothingReceived": ({"kind": "forecast"},
         "The monitor at host has listened for 2h and holds no forecast.")}),
    Case("nothing ever came", dict.fromkeys(issues(0, 0) | readings(0, 0)), {"NothingReceived": 2}),
    Case("nothing pairs", scores(ODD, pairs=0, mae_ppm=None),
         {"NotPairing": (ONE,
         f"Only 0% of lstm's co2 forecasts for {ODD} found a reading in the last 12h.")}),
    Case("an hourly sensor under 5-minute forecasts", scores(ATTIC, pairs=12)),
    Case("the first few points have not paired", scores(ATTIC, pairs=0, due=19)),
    Case("all is NaN", scores(ODD, pairs=0, nonfinite=144),
         {"NotANumber": (ONE,
         f"100% of lstm's co2 forecasts for {ODD} in the last 12h were NaN or infinite.")}),
    Case("a stray NaN", scores(ATTIC, nonfinite=2)),
    Case("a stuck sensor", stuck(ATTIC), {"SensorFault": (
        {"sensor": ATTIC, "variable": "co2", "fault": "stuck"},
         "The co2 readings of attic are faulty: stuck.")}),
    Case("a stuck sensor that nothing forecasts", stuck("shed")),

    _by_pairs("12 steps every 5 minutes", 1728), _by_pairs("2 steps every hour", 24),
         _by_pairs("7 steps a day", 7),
    Case("error rose a little", scores(*SENSORS, mae_ppm=19) | scores(mae_ppm=19)),
    Case("error rose in what is left of a window", scores(ATTIC, mae_ppm=30, pairs=70)),
    Case("one wild sensor", scores(ODD, mae_ppm=70) | scores(mae_ppm=30), {"ErrorRose": (
        ONE, f"lstm's co2 MAE for {ODD} is 70 over the last 12h, 7.0 times that of the longest window.")}),
    Case("error rose everywhere", scores(*SENSORS, mae_ppm=25) | scores(mae_ppm=25),
         {"ErrorRose": 3, "FleetErrorRose": (
        RECENT,
         "lstm's co2 MAE across the fleet is 25 over the last 12h, 2.5 times that of the longest window.")}),
    Case("error rose because of a faulty sensor",
         scores(*SENSORS, mae_ppm=40) | scores(mae_ppm=30) | stuck(ATTIC),
         {"ErrorRose": 3, "SensorFault": 1}),
    Case("error rose for two of three", scores(ATTIC, ODD, mae_ppm=40) | scores(mae_ppm=30),
         {"ErrorRose": 2}),
    Case("error rose for half", scores(*SENSORS, mae_ppm=50) | scores(mae_ppm=30) | MORE, {"ErrorRose": 3}),
    Case("accuracy low for half", FLOOR | scores(*SENSORS, accuracy=0) | scores(accuracy=0.2) | MORE,
         {"AccuracyLow": 3}),
    Case("accuracy low for all, one by its fault",
         FLOOR | scores(*SENSORS, accuracy=0) | scores(accuracy=0) | stuck(ATTIC),
         {"AccuracyLow": 3, "SensorFault": 1}),
    Case("error rose in a fleet too large for sensors", NO_SENSORS | scores(mae_ppm=25),
         {"FleetErrorRose": 1}),
    Case("error rose over few pairs",
         NO_SENSORS | scores(mae_ppm=25, pairs=19) | scores(window=USUAL, pairs=99)),
    Case("one sensor degraded", degraded(ODD) | scores(ODD, mae_ppm=14), {"Degraded": ({"sensor": ODD} | CO2,
         f"lstm's co2 errors for {ODD} are well above their own past. MAE: 14 (12h) 10 (4d).")}),
    Case("all degraded", degraded(*SENSORS), {"Degraded": 3, "FleetDegraded": (
        CO2, "lstm's co2 forecasts have degraded for 3 sensors, which is most of them.")}),
    Case("half degraded", degraded(*SENSORS) | scores(*"xyz", window=CO2, degraded=0), {"Degraded": 3}),
    Case("all degraded, one by its fault", degraded(*SENSORS) | stuck(ATTIC),
         {"Degraded": 3, "SensorFault": 1}),
    Case("accuracy above the floor", FLOOR),
    Case("accuracy of nil with no floor", scores(*SENSORS, accuracy=0) | scores(accuracy=0)),
    Case("accuracy low over few pairs", FLOOR | scores(ATTIC, accuracy=0, pairs=19)),
    Case("accuracy low for one", FLOOR | scores(ODD, accuracy=0) | scores(accuracy=0.23), {"AccuracyLow": (
        ONE, f"lstm's co2 accuracy for {ODD} is 0% over the last 12h, below the floor of 30%.")}),
    Case("accuracy low for all", FLOOR | scores(*SENSORS, accuracy=0.25) | scores(accuracy=0.25),
         {"AccuracyLow": 3, "FleetAccuracyLow": (
             RECENT,
         "lstm's co2 accuracy across the fleet is 25% over the last 12h, below the floor of 30%.")}),

    Case("no skill", scores(window=USUAL, skill=-0.2), {"NoSkill": 1}),
    Case("skill only further ahead",
         one("forecast_fleet_horizon_skill", -1, **USUAL, horizon="2", lead="10m")),
    Case("no skill over few pairs",
         scores(window=USUAL, skill=-0.2) | one("forecast_fleet_pairs", 499, **USUAL)),
    Case("intervals too narrow", _coverage(0.5), {"IntervalsTooNarrow": 1}),
    Case("intervals about right", _coverage(0.7)),
    Case("challenger better", _challenger(1), {"ChallengerBetter": (USUAL | {"champion": "arima"},
         "Over the last 4d, lstm forecast co2 better than arima: its MAE differs by -1.5.")}),
    Case("challenger undecided", _challenger(0)),
    Case("challenger worse", _challenger(-1)),
]
# fmt: on
