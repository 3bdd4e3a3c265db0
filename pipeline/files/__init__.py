"""Readings and forecasts in files: CSV, JSON and Parquet, as people save them.

`tables` cuts a file into chunks of cells, and `layout` says what each column holds, going by `roles`,
`labels` and the user's `options`. `reader` turns the cells into batches, by way of `row_times` and `values`.
`load` feeds them to the engine and prints each file's `log`. `writer` is the way out.
"""
