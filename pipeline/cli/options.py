"""Options that several commands share."""

from pathlib import Path

import click

config = click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    envvar="FORECAST_MONITOR_CONFIG",
    metavar="FILE",
    help="YAML settings. Every key is optional.",
)
broker = click.option("--broker", metavar="URL", help="The MQTT broker.  [default: mqtt://127.0.0.1:1883]")
listen = click.option("--listen", metavar="HOST:PORT", help="Where to serve.  [default: 127.0.0.1:19883]")
data_dir = click.option(
    "--data-dir", metavar="DIR", help="Where readings and forecasts are kept.  [default: your data folder]"
)
clock = click.option(
    "--clock",
    type=click.Choice(["wall", "event"]),
    help="With event, the present is the newest reading, as in a replay.  [default: wall]",
)
