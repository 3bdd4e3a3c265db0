"""Readings and forecasts in files: CSV, JSON and Parquet, as people save them.

`tables` cuts a file into chunks of cells, and `layout` says what each column holds, going by its `labels`
and the user's `options`. `reader` turns the cells into batches, by way of `times` and `numbers`. `load` feeds
them to the engine and tells the user its `log`. `writer` is the way out.
"""
