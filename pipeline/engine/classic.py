"""The ten classic figures for arrays that are already paired, by the engine's own formulas."""

import numpy as np
from numpy.typing import ArrayLike

from pipeline.engine.admission import LARGEST_VALUE
from pipeline.engine.rollups import CLASSIC_VARIABLES, Table, summarise
from pipeline.engine.scores import Totals, finish
from pipeline.engine.sums import Accumulator
from pipeline.settings import Model


def calculate_metrics(
    y_true: ArrayLike, y_pred: ArrayLike, thresholds: tuple[float, float] = (1, 10)
) -> dict[str, float | None]:
    """Score arrays shaped (samples, steps, 2), temperature first. Each figure is a mean over the steps.

    A NaN in `y_true` is a missing reading, and its pair is left out. A forecast that is not finite raises
    ValueError, since leaving it out would reward a broken model. A figure that is undefined is None.

    >>> figures = calculate_metrics([[[20, 50]], [[22, 60]]], [[[20.5, 52]], [[23, 58]]])
    >>> figures["r2_temperature"], figures["temp_acc"], figures["err"]
    (0.375, 0.5, 0.25)
    """
    observed, forecast = np.asarray(y_true, np.float64), np.asarray(y_pred, np.float64)
    if observed.shape != forecast.shape or observed.shape[2:] != (2,) or not observed.size:
        raise ValueError(
            f"expected two arrays shaped (samples, steps, 2), got {observed.shape} and {forecast.shape}"
        )
    samples, steps, _ = observed.shape
    observed, forecast = (np.ascontiguousarray(values.reshape(-1, 2).T) for values in (observed, forecast))
    observed = np.where(abs(observed) <= LARGEST_VALUE, observed, np.nan)
    is_broken = ~(abs(forecast) <= LARGEST_VALUE) & ~np.isnan(observed)
    if is_broken.any():
        sample, step = divmod(int(is_broken.any(axis=0).argmax()), steps)
        raise ValueError(
            f"{is_broken.sum()} of the {is_broken.size} values of y_pred are NaN, infinite or over 1e100, "
            f"the first in y_pred[{sample}, {step}]; to leave a pair out, set its y_true to NaN"
        )
    accumulator = Accumulator(np.array(thresholds, float))
    accumulator.add(np.tile(np.arange(steps), samples), steps, forecast, observed)
    assert accumulator.sums is not None
    by_step = finish(Totals.of(accumulator.sums, Model()))
    summary = summarise(Table(None, np.arange(1, steps + 1), by_step, CLASSIC_VARIABLES))
    scores, averages = summary.scores, summary.averages
    figures = {
        "r2_temperature": scores["r2"][0],
        "r2_humidity": scores["r2"][1],
        "r2_average": averages["r2"],
        "rrmse_temperature": scores["rrmse"][0],
        "rrmse_humidity": scores["rrmse"][1],
        "rrmse_average": averages["rrmse"],
        "temp_acc": scores["accuracy"][0],
        "humidity_acc": scores["accuracy"][1],
        "acc": averages["accuracy"],
        "err": averages["error_rate"],
    }
    return {name: None if np.isnan(value[0]) else float(value[0]) for name, value in figures.items()}
