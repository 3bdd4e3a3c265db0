"""The built-in page, and the same page as one file.

The scripts in static/ draw `views`: plain data, each of bounded size. The service sends them live, and
`report_file` embeds them. A model's `health` leads the overview; `series` thins what is drawn over time.
"""
