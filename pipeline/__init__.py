"""Scores forecasts against readings, per horizon step.

The names below load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.core.facts import Forecast, Reading
    from pipeline.engine import Engine, calculate_metrics
    from pipeline.mqtt.publisher import Publisher
    from pipeline.notebook import evaluate, evaluate_folder
    from pipeline.report.rows import score_rows
    from pipeline.settings import load_settings, parse_settings

_HOMES = {
    "Engine": "engine",
    "Forecast": "core.facts",
    "Publisher": "mqtt.publisher",
    "Reading": "core.facts",
    "calculate_metrics": "engine",
    "evaluate": "notebook",
    "evaluate_folder": "notebook",
    "load_settings": "settings",
    "parse_settings": "settings",
    "score_rows": "report.rows",
}
__all__ = [
    "Engine",
    "Forecast",
    "Publisher",
    "Reading",
    "calculate_metrics",
    "evaluate",
    "evaluate_folder",
    "load_settings",
    "parse_settings",
    "score_rows",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.{_HOMES[name]}"), name)
