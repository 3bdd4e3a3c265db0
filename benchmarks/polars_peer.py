"""What a Polars user would write in place of `evaluate`: two `join_asof`, then `group_by`.

Usage: python -m benchmarks.polars_peer READINGS FORECASTS STEP_SECONDS > scores.csv

It is told the step, and trusts the files to be clean and each sensor's rows to be in order of time. It gives
eleven scores for each sensor and horizon, and no summaries.
"""

import sys
from datetime import timedelta

import polars as pl

THRESHOLDS = {"temperature": 1.0, "humidity": 10.0}
KEYS = ["model", "sensor", "horizon"]


def scan(path, times):
    if path.endswith(".parquet"):
        return pl.scan_parquet(path).cast({pl.String: pl.Categorical})
    # With the format spelled out, parsing is several times faster.
    parsed = pl.col(times).str.to_datetime("%Y-%m-%dT%H:%M:%S.%3fZ", time_unit="ms", cache=False)
    return pl.scan_csv(path).with_columns(parsed).cast({pl.String: pl.Categorical})


def scores(variable):
    forecast, y, last = (pl.col(variable + suffix) for suffix in ("", "_y", "_last"))
    e = forecast - y
    mse = e.pow(2).mean()
    return pl.struct(
        pairs=e.count(),
        bias=e.mean(),
        mae=e.abs().mean(),
        mse=mse,
        rmse=mse.sqrt(),
        rrmse=(mse / y.pow(2).mean()).sqrt(),
        rmsle=(forecast.log1p() - y.log1p()).pow(2).mean().sqrt(),
        accuracy=(e.abs() < THRESHOLDS[variable]).mean(),
        r2=1 - mse / y.var(ddof=0),
        error_variance=e.var(ddof=0),
        observed_variance=y.var(ddof=0),
        skill=1 - (mse / (last - y).pow(2).mean()).sqrt(),
    ).alias(variable)


def main(readings, forecasts, seconds):
    step, readings = timedelta(seconds=int(seconds)), scan(readings, ["time"])
    asof = {"by": "sensor", "right_on": "time", "check_sortedness": False}
    cells = (
        scan(forecasts, ["issued", "time"])
        .join_asof(readings, left_on="issued", tolerance="1h", suffix="_last", **asof)
        .sort("time")
        .join_asof(readings, left_on="time", strategy="nearest", tolerance=step / 2, suffix="_y", **asof)
        .with_columns(horizon=((pl.col("time") - pl.col("issued")) / step).round().cast(pl.Int32))
        .group_by(KEYS)
        .agg(map(scores, THRESHOLDS))
    )
    cells.unpivot(index=KEYS).unnest("value").collect().write_csv(sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
