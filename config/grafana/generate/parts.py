"""Panels, pickers and the frame of a dashboard, as the JSON that Grafana reads.

In a query, a bare `$name` among the label matchers stands for "the label equals what is picked".
"""

import re
from string import ascii_uppercase

DATA_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
SHARE, NUMBER = "percentunit", "none"
LEFT_OUT = "No data, or left out of the scrape. The panel's link opens the built-in page."
_WIDTH = 24


def promql(text):
    """Raw strings, because not every version of Grafana escapes the quotes in a name."""
    text = text.replace("$longest", "window=`${longest:raw}`")
    return re.sub(r"\$(instance|model|sensor|variable|window|horizon)\b", r"\1=`${\1:raw}`", text)


def colours(*steps):
    """A base colour, then pairs of a value and the colour from there up."""
    pairs = zip((None, *steps[1::2]), steps[::2], strict=True)
    return {"mode": "absolute", "steps": [{"value": value, "color": colour} for value, colour in pairs]}


def words(table):
    """Show each value as a (text, colour)."""
    options = {str(value): {"text": text, "color": colour} for value, (text, colour) in table.items()}
    return [{"type": "value", "options": options}]


def _panel(kind, title, description, queries, size, query_kind, defaults, **rest):
    targets = [
        {"refId": letter, "expr": promql(text), "legendFormat": legend, "datasource": DATA_SOURCE}
        | query_kind
        for letter, (legend, text) in zip(ascii_uppercase, queries.items(), strict=False)
    ]
    panel = {"type": kind, "title": title, "description": description, "datasource": DATA_SOURCE}
    config = {"defaults": defaults, "overrides": rest.pop("overrides", [])}
    return (
        panel
        | {"gridPos": dict(zip("wh", size, strict=True)), "targets": targets, "fieldConfig": config}
        | rest
    )


def tiles(title, description, queries, unit=NUMBER, width=4, **defaults):
    """Present values. `queries` is one query, or several by name."""
    is_named = isinstance(queries, dict)
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"]},
        "graphMode": "none",
        "textMode": "value_and_name" if is_named else "value",
    }
    defaults = {"unit": unit, "thresholds": colours("text")} | defaults
    queries = queries if is_named else {title: queries}
    instant = {"instant": True, "range": False}
    return _panel("stat", title, description, queries, (width, 4), instant, defaults, options=options)


def lines(title, description, queries, unit=NUMBER, width=12, **defaults):
    """Values over time. `queries` are by legend."""
    defaults = {"unit": unit, "color": {"mode": "palette-classic"}} | defaults
    options = {"tooltip": {"mode": "multi", "sort": "desc"}}
    return _panel(
        "timeseries", title, description, queries, (width, 8), {"range": True}, defaults, options=options
    )


def table(title, description, keys, columns, width=12, sort=None, links=None, unit=None, **defaults):
    """A row for each value of the labels in `keys`. A column is a query, alone or with field settings.

    The unit goes on those columns alone: as a default, it would also format a name that reads as a number.
    """
    shared = {"unit": unit} if unit else {}
    columns = {name: (own, shared) if isinstance(own, str) else own for name, own in columns.items()}
    queries = {name: f"max by ({', '.join(keys)}) ({text})" for name, (text, _) in columns.items()}
    values = (
        [f"Value #{letter}" for letter in ascii_uppercase[: len(columns)]] if len(columns) > 1 else ["Value"]
    )
    steps = {"merge": {}}
    if "horizon" in keys:
        # A label is text, in which 10 comes before 2.
        steps["convertFieldType"] = {"conversions": [{"targetField": "horizon", "destinationType": "number"}]}
        steps["sortBy"] = {"sort": [{"field": "horizon"}]}
    steps["organize"] = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate([*keys, *values])},
        "renameByName": dict(zip(values, columns, strict=True)),
    }
    settings = {name: own for name, (_, own) in columns.items() if own}
    settings |= {key: {"links": [link]} for key, link in (links or {}).items()}
    overrides = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": key, "value": value} for key, value in own.items()],
        }
        for name, own in settings.items()
    ]
    return _panel(
        *("table", title, description, queries, (width, 8)),
        {"instant": True, "range": False, "format": "table"},
        defaults,
        overrides=overrides,
        transformations=[{"id": name, "options": options} for name, options in steps.items()],
        options={"sortBy": [{"displayName": sort, "desc": True}] if sort else []},
    )


def bars(title, description, columns, unit=NUMBER, width=8):
    """Present values by horizon."""
    panel = table(title, description, ["horizon", "lead"], columns, width, unit=unit)
    panel["fieldConfig"]["defaults"]["color"] = {"mode": "palette-classic"}
    panel["transformations"][-1]["options"]["excludeByName"]["horizon"] = True
    options = {"xField": "lead", "xTickLabelSpacing": 100, "showValue": "never", "orientation": "vertical"}
    return panel | {"type": "barchart", "options": options}


def detail(panel):
    """For a panel whose series a large scrape leaves out."""
    panel["fieldConfig"]["defaults"]["noValue"] = LEFT_OUT
    if panel["type"] == "table":
        # There `noValue` would fill each empty cell too.
        blank = {
            "matcher": {"id": "byType", "options": "number"},
            "properties": [{"id": "noValue", "value": "-"}],
        }
        panel["fieldConfig"]["overrides"].append(blank)
    return panel | {"links": [page_link("sensor" if "sensor:raw" in str(panel) else "model")]}


def page_link(key):
    url = f"${{page:raw}}/#{key}=${{{key}:percentencode}}"
    return {"title": "Built-in page", "url": url, "targetBlank": True}


def row(title):
    return {"type": "row", "title": title, "collapsed": False, "panels": [], "gridPos": {"w": _WIDTH, "h": 1}}


def picker(name, query, label=None, **rest):
    """Without a label it is hidden."""
    variable = {"type": "query", "name": name, "label": label or name, "hide": 0 if label else 2}
    return variable | {"datasource": DATA_SOURCE, "query": promql(query), "refresh": 2, "sort": 1} | rest


def marks(name, query, title, colour, **rest):
    mark = {"name": name, "datasource": DATA_SOURCE, "enable": True, "iconColor": colour}
    return mark | {"expr": promql(query), "titleFormat": title, "step": "1m"} | rest


def dashboard(name, title, description, pickers, panels, annotations=()):
    x = y = height = 0
    for number, panel in enumerate(panels, 1):
        place = panel["gridPos"]
        if x + place["w"] > _WIDTH:
            x, y, height = 0, y + height, 0
        panel |= {"id": number, "gridPos": place | {"x": x, "y": y}}
        x, height = x + place["w"], max(height, place["h"])
    source = {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}
    page = {"type": "textbox", "name": "page", "label": "Built-in page", "query": "http://127.0.0.1:19883"}
    others = {"type": "dashboards", "title": "Forecasts", "tags": ["forecast-monitor"]}
    return {
        "uid": f"forecast-{name}",
        "title": f"Forecasts: {title}",
        "description": description,
        "tags": ["forecast-monitor"],
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "graphTooltip": 1,
        "links": [others | {"includeVars": True, "keepTime": True}],
        "templating": {"list": [source, *pickers, page]},
        "annotations": {"list": list(annotations)},
        "panels": panels,
    }
