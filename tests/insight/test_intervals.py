"""The engine's scores of quantiles against the `scores` package."""

import numpy as np
import pytest
import xarray as xr
from scores.continuous import quantile_interval_score, quantile_score

from pipeline.core.clock import HOUR
from pipeline.core.facts import Forecast, Reading
from pipeline.engine import Engine

LEVELS, STEPS = (0.1, 0.5, 0.8), 3


def test_pinball_coverage_and_width_by_horizon():
    rng = np.random.default_rng(0)
    # Halves, so that some observations lie exactly on a bound.
    truth = (rng.normal(20, 2, 200 + STEPS) * 2).round() / 2
    bands = np.sort((rng.normal(20, 3, (len(LEVELS), 200, STEPS)) * 2).round() / 2, axis=0)
    engine = Engine()
    engine.add([Reading("attic", hour * HOUR, {"temperature": value}) for hour, value in enumerate(truth)])
    for hour, band in enumerate(bands.swapaxes(0, 1).tolist()):
        quantiles = {"temperature": dict(zip(LEVELS, band, strict=True))}
        engine.add(
            [Forecast("lstm", "attic", hour * HOUR, {"temperature": band[1]}, HOUR, quantiles=quantiles)]
        )
    (report,) = engine.reports(windows=[None])
    found = {name: values[0] for name, values in report.fleet_by_horizon.scores.items()}

    observed = xr.DataArray(
        np.lib.stride_tricks.sliding_window_view(truth[1:], STEPS), dims=("issued", "step")
    )
    low, middle, high = (observed.copy(data=band) for band in bands)
    losses = [
        quantile_score(band, observed, level, preserve_dims=["step"])
        for band, level in zip((low, middle, high), LEVELS, strict=True)
    ]
    parts = quantile_interval_score(low, high, observed, LEVELS[0], LEVELS[-1], preserve_dims="all")
    inside = (parts["overprediction_penalty"] == 0) & (parts["underprediction_penalty"] == 0)
    assert found["pinball"] == pytest.approx(np.mean(losses, axis=0), rel=1e-12)
    assert found["width"] == pytest.approx(parts["interval_width_penalty"].mean("issued").values, rel=1e-12)
    assert found["coverage"] == pytest.approx(inside.mean("issued").values, rel=1e-12)
    assert found["nominal_coverage"] == pytest.approx([0.7] * STEPS)
