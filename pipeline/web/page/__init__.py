"""The built-in page, and the same page as one file.

The scripts in static/ draw views: plain data, with times and leads in milliseconds. `overview`, `sensors`,
`series`, `history` and `episodes` make them from a `source`, as `Work` that pauses often. The server's
`page_routes` serves them live, and `report_file` embeds them. Only the sensor table grows with the sensors.
"""
