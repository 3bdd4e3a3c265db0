"""What the page is told once, since it never changes."""

from collections.abc import Sequence
from dataclasses import asdict

from pipeline.core.clock import Duration
from pipeline.engine import SCORES, window_label
from pipeline.insight import WORDING
from pipeline.settings import Settings
from pipeline.web.page.source import View


def about(settings: Settings, presets: Sequence[Duration | None]) -> View:
    variables = settings.variables.items()
    return {
        "variables": [{"name": name, "unit": v.unit, "threshold": v.threshold} for name, v in variables],
        "windows": [{"name": window_label(length), "length": length and int(length)} for length in presets],
        "scores": {
            score.name: {
                key: getattr(score, key)
                for key in ("label", "help", "style", "digits", "unit_power", "reducer")
            }
            for score in SCORES
        },
        "events": {name: {"below": one.below, "above": one.above} for name, one in settings.events.items()},
        "wording": {name: asdict(wording) for name, wording in WORDING.items()},
        "champion": settings.champion,
        "clock": settings.clock,
    }
