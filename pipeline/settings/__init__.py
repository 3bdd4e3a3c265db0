"""The settings: their shape and defaults, and how they are read."""

from pipeline.settings.base import Pairing
from pipeline.settings.corrections import Correction, matches
from pipeline.settings.events import Event
from pipeline.settings.load import describe_settings, load_settings, parse_settings
from pipeline.settings.schema import Http, Limits, Model, Mqtt, Settings, Variable
from pipeline.settings.sources import ForecastSource, ReadingSource

__all__ = [
    "Correction",
    "Event",
    "ForecastSource",
    "Http",
    "Limits",
    "Model",
    "Mqtt",
    "Pairing",
    "ReadingSource",
    "Settings",
    "Variable",
    "describe_settings",
    "load_settings",
    "matches",
    "parse_settings",
]
