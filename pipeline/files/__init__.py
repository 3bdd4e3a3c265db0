"""Readings and forecasts in files: CSV, JSON and Parquet, as people save them.

`tables` cuts a file into chunks of cells. `layout` finds what each column holds, using `roles`, `labels`
and the user's `options`. `reader` turns the cells into batches, using `row_times` and `values`. `load` feeds
them to the engine and prints each file's `log`. To export, `frames` builds tables and `writer` saves them.
"""
