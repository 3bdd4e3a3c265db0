"""`evaluate` beside Polars and DuckDB scripts, as whole processes, and the cost of each file reader.

Usage: python -m benchmarks.files [--small] [--pairs N] [--sensors N] [--runs N] [--only evaluate|readers]

`--small` only tries the code.
"""

import argparse
import gzip
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.fleet import Fleet
from pipeline.files.frames import forecasts_frame, readings_frame
from pipeline.files.log import FileLog
from pipeline.files.options import ReadOptions
from pipeline.files.reader import Reader
from pipeline.files.tables import open_table
from pipeline.settings import Settings

ISO = "%Y-%m-%dT%H:%M:%S%.3fZ"
KEYS = ["model", "sensor", "horizon", "variable"]
VARIABLES = ["temperature", "humidity"]
# Linux hands a process's peak memory down to its children, so a small one in between starts each run.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def write_fleet(folder, fleet, pairs):
    """Forecasts with this many values, and the readings that pair with all of them, in both formats."""
    ticks, settings = -(-pairs // (fleet.sensors * fleet.steps * len(VARIABLES))), Settings()
    readings = readings_frame(fleet.batches(range(-ticks, fleet.steps))[0], settings)
    forecasts = forecasts_frame(fleet.batches(range(-ticks, 0))[1], settings).drop("step", "version")
    for name, table in (("readings", readings), ("forecasts", forecasts)):
        table.write_csv(folder / f"{name}.csv", datetime_format=ISO)
        table.write_parquet(folder / f"{name}.parquet")


def run(arguments, output):
    """Seconds, CPU seconds and peak megabytes of a whole process."""
    # An installed package has its bytecode, which a checkout may be told not to write.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(output.parent / "bytecode")}
    with output.open("wb") as file:
        command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, env=env)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, cpu, peak = map(float, done.stderr.split()[-3:])
    return seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10)


def compare(ours, theirs):
    """The number of pairs, once every score of the peer has been found to agree."""
    ours, theirs = (
        pl.read_csv(file, infer_schema_length=None).drop_nulls(KEYS).sort(KEYS) for file in (ours, theirs)
    )
    assert ours.select(KEYS).equals(theirs.select(KEYS))
    for score in set(theirs.columns) - set(KEYS):
        mine, other = (table[score].cast(pl.Float64).to_numpy() for table in (ours, theirs))
        np.testing.assert_allclose(mine, other, rtol=1e-9, atol=1e-9, err_msg=score)
    return ours["pairs"].sum()


def against_peers(folder, form, step, runs):
    """The programs take turns, so that a busy moment of the machine slows them alike. One round warms up."""
    readings, forecasts = (folder / f"{name}.{form.lower()}" for name in ("readings", "forecasts"))
    files = ["--readings", readings, "--forecasts", forecasts]
    commands = {"`evaluate`": ["-m", "pipeline", "evaluate", *files, "--format", "csv"]}
    for name in ("Polars", "DuckDB"):
        commands[name] = ["-m", f"benchmarks.{name.lower()}_peer", readings, forecasts, step // 1000]
    outputs = [folder / f"scores{number}.csv" for number in range(len(commands))]
    programs, rounds = list(zip(commands.values(), outputs, strict=True)), []
    for number in range(1 + runs):
        # The program that follows DuckDB is a little slower, so the other two swap places each round.
        order = (1, 0, 2) if number % 2 else (0, 1, 2)
        measured = {place: run(*programs[place]) for place in order}
        rounds.append([measured[place] for place in range(len(programs))])
    (paired,) = {compare(outputs[0], output) for output in outputs[1:]}
    print(
        f"| {paired:,} pairs from {form}, {os.cpu_count()} cores | seconds | CPU seconds | peak MB | time |"
    )
    print("|---|--:|--:|--:|--:|")
    figures = np.median(rounds[1:], axis=0)
    for name, (seconds, cpu, peak) in zip(commands, figures, strict=True):
        print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {peak:,.0f} | {seconds / figures[0, 0]:.2f}x |")
    print(flush=True)


def samples(values):
    """The name, kind and writer of each file. All hold the same number of values."""
    settings, origin = Settings(), 1_750_000_000_000
    table = readings_frame(Fleet(100, 1, origin=origin).batches(range(values // 200))[0], settings)
    points = forecasts_frame(Fleet(100, 25, origin=origin).batches(range(values // 5000))[1], settings)
    text = table.with_columns(pl.col("time").dt.to_string(ISO))
    local = table.with_columns(
        pl.col("time").dt.convert_time_zone("Europe/Berlin").dt.replace_time_zone(None)
    )
    entities = table.unpivot(index=["sensor", "time"], value_name="state").select(
        entity_id=pl.format("sensor.{}_{}", "sensor", "variable"), state="state", last_changed="time"
    )
    wide = table.with_columns(pl.col("time").dt.truncate("5m")).pivot("sensor", index="time")
    messages = (
        points.group_by("model", "sensor", "issued", "step", maintain_order=True)
        .agg(VARIABLES)
        .with_columns(pl.col("issued").dt.epoch("ms"))
    )
    german = {"separator": ";", "decimal_comma": True, "datetime_format": "%d.%m.%Y %H:%M:%S"}
    gaps = text.with_columns(pl.when(pl.int_range(pl.len()) % 10 > 0).then("humidity"))
    writers = {
        "CSV": text.write_csv,
        "CSV, Unix times": table.with_columns(pl.col("time").dt.epoch("ms")).write_csv,
        "CSV, semicolons, decimal commas, local times": lambda file: local.write_csv(file, **german),
        "CSV, all quoted": lambda file: text.write_csv(file, quote_style="always"),
        "CSV, UTF-16": lambda file: file.write_text(text.write_csv(), "utf-16"),
        "CSV, gzip": lambda file: file.write_bytes(gzip.compress(text.write_csv().encode(), 1)),
        "CSV, shuffled": text.sample(fraction=1, shuffle=True, seed=1).write_csv,
        "CSV, every tenth humidity `n/a`": lambda file: gaps.write_csv(file, null_value="n/a"),
        "CSV, wide (200 columns)": wide.write_csv,
        "CSV, long (Home Assistant)": entities.write_csv,
        "JSON Lines": text.write_ndjson,
        "JSON": text.write_json,
        "Parquet": table.write_parquet,
    }
    yield from ((name, "reading", write) for name, write in writers.items())
    yield "CSV", "forecast", lambda file: points.write_csv(file, datetime_format=ISO)
    yield "JSON Lines, a message a line", "forecast", messages.write_ndjson
    yield "Parquet", "forecast", points.write_parquet


def read(file, kind):
    """CPU seconds, and the values that came out."""
    start, values = time.process_time(), 0
    options = ReadOptions(kind, Settings(), timezone="Europe/Berlin")
    with open_table(file, None) as table:
        for batch in Reader(table, "model", options, FileLog()):
            values += int(np.isfinite(batch.facts.values).sum())
    return time.process_time() - start, values


def readers(folder, values, runs):
    print("| file | holds | values read | CPU ns a value |\n|---|---|--:|--:|")
    for name, kind, write in samples(values):
        write(file := folder / "sample")
        seconds, (count, *_) = zip(*(read(file, kind) for _ in range(runs)), strict=True)
        assert count == (values * 0.95 if "n/a" in name else values), (name, count)
        print(f"| {name} | {kind}s | {count:,} | {median(seconds) / count * 1e9:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    is_small = "--small" in sys.argv
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--pairs", type=int, default=400_000 if is_small else 10_000_000)
    parser.add_argument("--sensors", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=1 if is_small else 6)
    parser.add_argument("--only", choices=["evaluate", "readers"])
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if options.only != "readers":
            write_fleet(Path(folder), fleet := Fleet(options.sensors), options.pairs)
            for form in ("CSV", "Parquet"):
                against_peers(Path(folder), form, fleet.step, options.runs)
        if options.only != "evaluate":
            readers(Path(folder), 50_000 if is_small else 1_000_000, options.runs)


if __name__ == "__main__":
    main()
