"""The rules of pairing and scoring, written naively and from scratch. It shares no logic with the engine."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import pairwise
from statistics import fmean

from pipeline.core.facts import Reading
from tests.support.corrected import corrected

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
KEY = ("model", "sensor", "horizon", "window", "variable")
COUNTS = ("due", "pairs", "nonfinite", "late", "crossed", "hits", "misses", "false_alarms")
REDUCERS = dict.fromkeys(COUNTS, sum) | {"max_error": max}


def expected_rows(facts, settings, now, windows=None, pairings=None, slice_of=None):
    """{(model, sensor, horizon, window, variable): {score: value}}, without the undefined scores.

    `slice_of(issued, valid, version)` stands in for the windows: it lists the slices that a point is in.
    """
    facts = corrected(facts, settings.corrections) if settings.corrections else facts
    readings, points, steps = _collect(facts, settings)
    cells = defaultdict(lambda: defaultdict(list))
    for (model, sensor, variable, issued, valid), (value, quantiles, late, version) in points.items():
        inside = [
            window.text if window else "all"
            for window in windows or settings.windows
            if window is None or now - window < valid <= now
        ]
        inside = slice_of(issued, valid, version) if slice_of else inside
        if not inside:
            continue
        step = settings.model(model).step or steps[model]
        pairing = settings.model(model).pairing or (pairings or {}).get(sensor) or settings.pairing
        series = readings[sensor, variable]
        past = valid - math.ceil((valid - issued) / DAY) * DAY
        recent = _within(series, issued - max(step, HOUR), issued)
        point = {
            "forecast": value,
            "quantiles": quantiles,
            "late": (is_late := late and not settings.model(model).score_late),
            "observed": None
            if is_late
            else _truth(series, pairing, step, valid, lambda time, issued=issued: time > issued),
            "skill": _held(recent),
            "daily_skill": _truth(series, pairing, step, past, lambda time, issued=issued: time <= issued),
        }
        horizon = max(1, math.ceil(Fraction(valid - issued, step) - Fraction(1, 100)))
        for window in inside if horizon <= settings.limits.horizons else ():
            for scope in (sensor, None):
                cells[model, scope, horizon, window, variable][sensor].append(point)
    rows = {
        key: _scores(by_sensor, settings.variables[key[4]].threshold, settings.model(key[0]))
        for key, by_sensor in cells.items()
    }
    for key, by_sensor in cells.items():
        rows[key] |= _event_counts(by_sensor, key[4], settings)
    rows |= _summaries(rows)
    for row in rows.values():
        row |= _event_rates(row, settings)
    return rows | _averages(rows)


def as_expected(rows):
    """Rows in the shape of the JSON output, in the shape of `expected_rows`."""
    return {
        tuple(row[key] for key in KEY): {
            name: value
            for name, value in [*row.items(), *_flat_events(row)]
            if value is not None and name not in (*KEY, "lead_seconds", "events")
        }
        for row in rows
    }


def assert_same(rows, expected):
    """Compare rows in the shape of the JSON output with `expected_rows`, to 1e-9."""
    rows = list(rows)
    found = as_expected(rows)
    assert len(found) == len(rows), "a row is repeated"
    assert found.keys() == expected.keys(), sorted(found.keys() ^ expected.keys(), key=str)[:5]
    for key, scores in expected.items():
        row = found[key]
        # A skill of 0 is positive or not by the last bit.
        if scores.get("_skill_is_borderline"):
            row = {name: value for name, value in row.items() if "skilful" not in name}
            scores = {name: value for name, value in scores.items() if "skil" not in name or name in row}
        assert row.keys() == scores.keys(), (key, row.keys() ^ scores.keys())
        for name, value in scores.items():
            scale = max(1, abs(scores["mae"] if name == "bias" else value))
            assert abs(row[name] - value) <= 1e-9 * scale, (key, name, row[name], value)


def _flat_events(row):
    return [(f"{event}.{name}", x) for event, own in row.get("events", {}).items() for name, x in own.items()]


def _collect(facts, settings):
    first, points, forecasts = {}, {}, defaultdict(lambda: (set(), set()))
    for fact in facts:
        for variable, given in fact.values.items():
            if isinstance(fact, Reading):
                low, high = settings.variables[variable].range or (-1e100, 1e100)
                if low <= given <= high or given == -math.inf:
                    first.setdefault((fact.sensor, variable, fact.time), given)
                continue
            for index, value in enumerate(given):
                valid = fact.times[index] if fact.times else fact.issued + (index + 1) * fact.step
                key = fact.model, fact.sensor, variable, fact.issued, valid
                if value is not None and valid > fact.issued and key not in points:
                    bands = (fact.quantiles or {}).get(variable, {})
                    quantiles = {q: row[index] for q, row in bands.items() if row[index] is not None}
                    points[key] = value, quantiles, valid <= fact.late_before, fact.version
                    times, declared = forecasts[fact.model, fact.sensor, fact.issued]
                    times.add(valid)
                    declared.update([fact.step] if fact.step else [])
    readings = defaultdict(list)
    for (sensor, variable, time), value in sorted(first.items()):
        readings[sensor, variable].append((time, value))
    for (sensor, variable), series in readings.items():
        if variable == "temperature" and settings.variables[variable].unit == "celsius":
            readings[sensor, variable] = [one for one in series if not _is_probe_reset(series, *one)]
    votes = defaultdict(Counter)
    for (model, _, issued), (times, declared) in forecasts.items():
        gap = min([b - a for a, b in pairwise(sorted(times))], default=min(times) - issued)
        whole = math.floor(gap / MINUTE + 0.5) * MINUTE
        votes[model][min(declared, default=whole if abs(gap - whole) <= whole / 50 else gap)] += 1
    steps = {model: min(count, key=lambda step: (-count[step], step)) for model, count in votes.items()}
    return readings, points, steps


def _is_probe_reset(series, time, value):
    if value != 85:
        return False
    before = [x for _, x in _within(series, time - 3 * HOUR, time - 1) if x != -math.inf]
    others = [x for x in before if x != 85]
    return not before or (bool(others) and others[-1] < 60)


def _held(readings):
    """The last, unless the sensor has said since that it has no value."""
    return readings[-1][1] if readings and readings[-1][1] != -math.inf else None


def _within(series, earliest, latest):
    return series[bisect_left(series, (earliest, -math.inf)) : bisect_right(series, (latest, math.inf))]


def _truth(series, pairing, step, time, allowed):
    if pairing.method == "mean":
        inside = [one for one in _within(series, time - step + 1, time) if one[1] != -math.inf]
        return fmean(value for _, value in inside) if inside else None
    if pairing.method == "previous":
        inside = _within(series, time - (HOUR if pairing.tolerance is None else pairing.tolerance), time)
        return _held(inside)
    tolerance = min(step / 2, 30 * MINUTE) if pairing.tolerance is None else pairing.tolerance
    inside = [
        reading
        for reading in _within(series, time - tolerance, time + tolerance)
        if allowed(reading[0]) and reading[1] != -math.inf
    ]
    return min(inside, key=lambda reading: (abs(reading[0] - time), reading[0]))[1] if inside else None


def _spread(values):
    mean = fmean(values) if values else 0
    return math.fsum((value - mean) ** 2 for value in values)


def _scores(by_sensor, threshold, model):
    due = [point for points in by_sensor.values() for point in points]
    sensors = [
        [point for point in points if point["observed"] is not None and abs(point["forecast"]) <= 1e100]
        for points in by_sensor.values()
    ]
    pairs = [point for points in sensors for point in points]
    n = len(pairs)
    scores = {"due": len(due), "pairs": n, "nonfinite": sum(not abs(p["forecast"]) <= 1e100 for p in due)}
    scores["late"] = sum(p["late"] for p in due)
    if not n:
        return scores
    errors = [p["forecast"] - p["observed"] for p in pairs]
    sse, squares = math.fsum(e * e for e in errors), math.fsum(p["observed"] ** 2 for p in pairs)
    sst = sum(_spread([p["observed"] for p in points]) for points in sensors)
    scores |= {
        "bias": fmean(errors),
        "mae": fmean(map(abs, errors)),
        "max_error": max(map(abs, errors)),
        "mse": sse / n,
        "rmse": math.sqrt(sse / n),
        "accuracy": fmean(abs(e) < threshold for e in errors),
        "error_variance": sum(_spread([p["forecast"] - p["observed"] for p in own]) for own in sensors) / n,
        "observed_variance": sst / n,
    }
    if squares:
        scores["rrmse"] = math.sqrt(sse / squares)
    if all(p["forecast"] > -1 and p["observed"] > -1 for p in pairs):
        logs = [math.log1p(p["forecast"]) - math.log1p(p["observed"]) for p in pairs]
        scores["rmsle"] = math.sqrt(fmean(log * log for log in logs))
    if any(len(points) > 1 for points in sensors):
        nil = 1e-20 * squares
        scores["r2"] = r2 = 1 - sse / sst if sst > nil else float(sse <= nil)
        if model.features is not None and n > model.features + 1:
            scores["adjusted_r2"] = 1 - (1 - r2) * (n - 1) / (n - model.features - 1)
    if model.parameters is not None and sse:
        likelihood = -n / 2 * (math.log(2 * math.pi * sse / n) + 1)
        scores["aic"] = (-2 * likelihood + 2 * model.parameters) / n
        scores["bic"] = -2 * likelihood + model.parameters * math.log(n)
    for name in ("skill", "daily_skill"):
        shared = [p for p in pairs if p[name] is not None]
        if theirs := math.fsum((p[name] - p["observed"]) ** 2 for p in shared):
            scores[name] = 1 - math.sqrt(
                math.fsum((p["forecast"] - p["observed"]) ** 2 for p in shared) / theirs
            )
    return scores | _quantile_scores([(p["observed"], sorted(p["quantiles"].items())) for p in pairs])


def _event_counts(by_sensor, variable, settings):
    points = [point for points in by_sensor.values() for point in points]
    pairs = [
        (p["forecast"], p["observed"])
        for p in points
        if p["observed"] is not None and abs(p["forecast"]) <= 1e100
    ]
    counts = {}
    for name, event in settings.events.items():
        if event.variable == variable:
            seen = Counter(
                tuple(x > event.above if event.below is None else x < event.below for x in pair)
                for pair in pairs
            )
            counts[f"{name}.hits"] = seen[True, True]
            counts[f"{name}.misses"] = seen[False, True]
            counts[f"{name}.false_alarms"] = seen[True, False]
    return counts


def _event_rates(row, settings):
    rates = {}
    for name in settings.events:
        hits, misses, false_alarms = (
            row.get(f"{name}.{key}", 0) for key in ("hits", "misses", "false_alarms")
        )
        if hits + misses:
            rates[f"{name}.hit_rate"] = hits / (hits + misses)
        if hits + false_alarms:
            rates[f"{name}.false_alarm_ratio"] = false_alarms / (hits + false_alarms)
    return rates


def _quantile_scores(cases):
    scores = {}
    losses = [
        fmean(level * (y - q) if y >= q else (1 - level) * (q - y) for level, q in quantiles)
        for y, quantiles in cases
        if quantiles
    ]
    if losses:
        scores["pinball"] = fmean(losses)
    if intervals := [(y, quantiles[0], quantiles[-1]) for y, quantiles in cases if len(quantiles) > 1]:
        scores["coverage"] = fmean(low[1] <= y <= high[1] for y, low, high in intervals)
        scores["width"] = fmean(abs(high[1] - low[1]) for _, low, high in intervals)
        scores["nominal_coverage"] = fmean(high[0] - low[0] for _, low, high in intervals)
        values = [[value for _, value in quantiles] for _, quantiles in cases]
        scores["crossed"] = sum(own != sorted(own) for own in values)
    return scores


def _summaries(rows):
    by_horizon = defaultdict(dict)
    for (model, sensor, horizon, window, variable), scores in rows.items():
        by_horizon[model, sensor, None, window, variable][horizon] = scores
    summaries = {}
    for key, horizons in by_horizon.items():
        summaries[key] = summary = {
            name: REDUCERS.get(name.rpartition(".")[2], fmean)(
                [row[name] for row in horizons.values() if name in row]
            )
            for name in {name for row in horizons.values() for name in row}
        }
        if any(abs(row.get("skill", 1)) < 1e-12 for row in horizons.values()):
            summary["_skill_is_borderline"] = True
        elif skilful := [horizon for horizon, row in horizons.items() if row.get("skill", 0) > 0]:
            summary |= {"first_skilful_horizon": min(skilful), "last_skilful_horizon": max(skilful)}
    return summaries


def _averages(rows):
    by_variable = defaultdict(dict)
    for key, scores in rows.items():
        by_variable[*key[:4], None][key[4]] = scores
    averages = {}
    for key, named in by_variable.items():
        classic = {"temperature", "humidity"}
        variables = [named[name] for name in (classic if classic <= named.keys() else named)]
        averages[key] = average = {
            name: fmean(row[name] for row in variables)
            for name in ("r2", "rrmse", "accuracy")
            if all(name in row for row in variables)
        }
        if "accuracy" in average:
            average["error_rate"] = 1 - average["accuracy"]
    return averages
