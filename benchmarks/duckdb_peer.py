"""The same as `polars_peer`, in DuckDB. It needs no order in the files.

Usage: python -m benchmarks.duckdb_peer READINGS FORECASTS STEP_SECONDS > scores.csv
"""

import sys

import duckdb

THRESHOLDS = {"temperature": 1.0, "humidity": 10.0}

# Each reading serves from halfway to the one before it, so that one join finds the nearest.
CELLS = """
WITH readings AS MATERIALIZED (
    SELECT *, epoch_ms(time) AS at_ms,
        coalesce((at_ms + lag(at_ms) OVER (PARTITION BY sensor ORDER BY time)) // 2 + 1, 0) AS serves_from
    FROM '{readings}'
), forecasts AS (
    SELECT model, sensor, epoch_ms(issued) AS issued, epoch_ms(time) AS valid, temperature, humidity
    FROM '{forecasts}'
), cells AS MATERIALIZED (
    SELECT model, f.sensor, round((valid - issued) / {step})::INT AS horizon, {scores}
    FROM forecasts f
    ASOF JOIN readings y ON f.sensor = y.sensor AND valid >= y.serves_from
    ASOF JOIN readings p ON f.sensor = p.sensor AND issued >= p.at_ms
    WHERE abs(valid - y.at_ms) <= {step} / 2
    GROUP BY ALL
)
SELECT model, sensor, horizon, variable, unnest(scores)
FROM (UNPIVOT cells ON temperature, humidity INTO NAME variable VALUE scores)
"""
SCORES = """struct_pack(
    pairs := count({e}),
    bias := avg({e}),
    mae := avg(abs({e})),
    mse := avg({e} * {e}),
    rmse := sqrt(avg({e} * {e})),
    rrmse := sqrt(avg({e} * {e}) / avg(y.{v} * y.{v})),
    rmsle := sqrt(avg(ln((1 + f.{v}) / (1 + y.{v})) ** 2)),
    accuracy := avg((abs({e}) < {threshold})::INT),
    r2 := 1 - avg({e} * {e}) / var_pop(y.{v}),
    error_variance := var_pop({e}),
    observed_variance := var_pop(y.{v}),
    skill := 1 - sqrt(avg({e} * {e}) / avg((p.{v} - y.{v}) * (p.{v} - y.{v})))
) AS {v}"""


def main(readings, forecasts, seconds):
    scores = ", ".join(SCORES.format(v=v, e=f"(f.{v} - y.{v})", threshold=x) for v, x in THRESHOLDS.items())
    query = CELLS.format(readings=readings, forecasts=forecasts, step=int(seconds) * 1000, scores=scores)
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(query).write_csv("/dev/stdout", use_tmp_file=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
