"""How often the shipped alert rules fire on real data: python -m benchmarks.alert_noise [--small]

Facts pass through the engine in order of time, and a scrape is taken every ten minutes. promtool then runs
the rule files over those scrapes. Each time that an alert starts to fire counts once, before any inhibition.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from pathlib import Path

import numpy as np

from benchmarks.alarm_cases import UNSEEN_FROM, WEEK, central_park, house, scaled
from pipeline.core.clock import DAY, HOUR, MINUTE
from pipeline.core.facts import Forecast, Reading
from pipeline.engine import Engine
from pipeline.insight import Insights
from pipeline.report.scrape import Scrape
from pipeline.settings import parse_settings

RULES = Path(__file__).resolve().parents[1] / "config/prometheus/rules"
GROUPS = ("fleet", "data", "scores")
"""The transport alerts watch a running service, and there is none here."""
EVERY = 10 * MINUTE


def facts_of(all_series):
    """(time, fact), in order."""
    timed = []
    for series in all_series:
        sensor, variable, points = series.sensor, series.variable, series.points
        for time, value in zip(series.time.tolist(), series.value.tolist(), strict=True):
            timed.append((time, Reading(sensor, time, {variable: value})))
        order = np.lexsort((points.valid, points.issued))
        for rows in np.split(order, np.flatnonzero(np.diff(points.issued[order])) + 1):
            issued, values = int(points.issued[rows[0]]), {variable: points.forecast[rows].tolist()}
            timed.append((issued, Forecast("model", sensor, issued, values, 0, points.valid[rows].tolist())))
    return deque(sorted(timed, key=lambda entry: entry[0]))


def scrapes(timed):
    """The lines of each scrape, from the first forecast to the last."""
    settings = parse_settings({"export": {"detail": []}})
    engine = Engine(settings)
    insights = Insights(engine)
    issues = [time for time, fact in timed if isinstance(fact, Forecast)]
    for now in range(issues[0] // HOUR * HOUR, issues[-1], EVERY):
        arrived = []
        while timed and timed[0][0] <= now:
            arrived.append(timed.popleft()[1])
        engine.add(arrived)
        if now % HOUR == 0:
            findings = insights.findings(now)
        text, _ = Scrape.take(engine, now, findings=findings).text()
        yield f"{text}forecast_monitor_ready 1".splitlines()


def firings(all_series):
    """The days that were watched, and how often each (severity, alert) started to fire."""
    files = [RULES / f"{group}.yml" for group in GROUPS]
    names = set(re.findall(r"forecast_[\w.+]+", "".join(file.read_text() for file in files)))
    # These feed only the merged scores, which no alert reads, and would take most of promtool's time.
    names = {name for name in names if not name.startswith("forecast_fleet_horizon_")}
    is_used = re.compile(f"({'|'.join(names)})[{{ ]").match
    samples = defaultdict(dict)
    for tick, lines in enumerate(scrapes(facts_of(all_series))):
        for line in filter(is_used, lines):
            series, _, value = line.rpartition(" ")
            samples[series][tick] = value
    firing, end = 'ALERTS{alertstate="firing"}', f"{tick * EVERY}ms"
    starts = {
        "record": "starts",
        "expr": f"count by (severity, alertname) ({firing} unless {firing} offset 10m)",
    }
    test = {
        "interval": "10m",
        "input_series": [
            {"series": series, "values": " ".join(values.get(at, "_") for at in range(tick + 1))}
            for series, values in samples.items()
        ],
        # promtool shows a result only when it differs from what is expected, so expect none.
        "promql_expr_test": [{"expr": f"sum_over_time(starts[{end}])", "eval_time": end}],
    }
    suite = {
        "rule_files": [*map(str, files), "starts.yml"],
        "group_eval_order": [*(f"forecast-{group}" for group in GROUPS), "starts"],
        "evaluation_interval": "10m",
        "tests": [test],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "starts.yml").write_text(json.dumps({"groups": [{"name": "starts", "rules": [starts]}]}))
        Path(folder, "suite.yml").write_text(json.dumps(suite))
        command = ["promtool", "test", "rules", "suite.yml"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    found = re.findall(r'\{alertname="(\w+)", severity="(\w+)"\} ([\d.E+]+)', result.stdout + result.stderr)
    if result.returncode and not found:
        raise RuntimeError(result.stdout + result.stderr)
    return tick * EVERY / DAY, {(severity, name): round(float(count)) for name, severity, count in found}


def cases(small):
    """Four weeks of each, since it is slow. The small form is one week of Central Park."""
    length = WEEK if small else 4 * WEEK
    yield "Central Park", [one.between(UNSEEN_FROM, UNSEEN_FROM + length) for one in central_park()]
    if small:
        return
    rooms = house()
    start = int(rooms[0].time[0])
    rooms = [one.between(start, start + length) for one in rooms]
    yield "house", rooms
    fault = scaled(3), start + 3 * WEEK, start + 3 * WEEK + 2 * DAY
    faulty = [one.with_fault(*fault) if one.variable == "temperature" else one for one in rooms]
    yield "house, temperature errors tripled for 2 days", faulty


def main(small):
    print("| data | sensors | days | pages | warnings | advice |\n|---|---|---|---|---|---|")
    for name, series in cases(small):
        days, counts = firings(series)
        cells = [
            ", ".join(f"{count} {alert}" for (own, alert), count in sorted(counts.items()) if own == severity)
            for severity in ("critical", "warning", "info")
        ]
        row = [name, len({one.sensor for one in series}), round(days), *(cell or "0" for cell in cells)]
        print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main("--small" in sys.argv)
