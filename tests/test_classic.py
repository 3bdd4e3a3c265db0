"""The formulas against scikit-learn and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics

import pipeline
from pipeline.core.clock import MINUTE


@pytest.mark.parametrize("seed", range(5))
def test_the_ten_classic_figures(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal([20, 55], [4, 12], (rng.integers(5, 200), rng.integers(1, 30), 2))
    predicted = truth + rng.normal([0.2, -1], [1, 8], truth.shape)
    r2 = [metrics.r2_score(truth[..., variable], predicted[..., variable]) for variable in (0, 1)]
    rrmse = np.sqrt(((predicted - truth) ** 2).sum(axis=0) / (truth**2).sum(axis=0)).mean(axis=0)
    accuracy = (abs(predicted - truth) < [1, 10]).mean(axis=(0, 1))
    assert pipeline.calculate_metrics(truth, predicted) == pytest.approx(
        {
            "r2_temperature": r2[0],
            "r2_humidity": r2[1],
            "r2_average": np.mean(r2),
            "rrmse_temperature": rrmse[0],
            "rrmse_humidity": rrmse[1],
            "rrmse_average": rrmse.mean(),
            "temp_acc": accuracy[0],
            "humidity_acc": accuracy[1],
            "acc": accuracy.mean(),
            "err": 1 - accuracy.mean(),
        },
        rel=1e-12,
    )


def test_undefined_figures_are_none_and_the_input_is_untouched():
    truth, predicted = np.array([[[20.0, np.nan]]]), np.array([[[20.5, 50]]])
    figures = pipeline.calculate_metrics(truth, predicted)
    assert (figures["temp_acc"], figures["r2_temperature"], figures["acc"]) == (1, None, None)
    assert predicted.tolist() == [[[20.5, 50]]]


@pytest.mark.parametrize("broken", [np.nan, np.inf, -1e200])
def test_a_broken_forecast_is_refused_and_the_remedy_works(broken):
    truth = np.arange(16.0).reshape(4, 2, 2)
    predicted = truth.copy()
    predicted[2:] = broken
    with pytest.raises(ValueError, match=r"8 of the 16 values .* y_pred\[2, 0\]; .* set its y_true to NaN"):
        pipeline.calculate_metrics(truth, predicted)
    truth[2:] = np.nan
    assert pipeline.calculate_metrics(truth, predicted) == pipeline.calculate_metrics(truth[:2], truth[:2])


def test_another_variable_is_averaged_only_where_temperature_or_humidity_is_missing():
    variables = {"temperature": {}, "humidity": {}, "co2": {"unit": "ppm", "threshold": 50}}
    engine = pipeline.Engine(pipeline.parse_settings({"variables": variables}))
    observed = {"temperature": 20, "humidity": 50, "co2": 600}
    forecasts = {"both": {"humidity": [50]}, "one": {}}
    for sensor, values in forecasts.items():
        engine.add([pipeline.Forecast("m", sensor, 0, {"temperature": [20], "co2": [900]} | values, MINUTE)])
        engine.add([pipeline.Reading(sensor, MINUTE, observed)])
    averages = {
        row["sensor"]: row["error_rate"] for row in pipeline.score_rows(engine) if not row["variable"]
    }
    assert averages == {None: 0, "both": 0, "one": 0.5}


def test_a_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"\(samples, steps, 2\)"):
        pipeline.calculate_metrics(np.zeros((3, 2)), np.zeros((3, 2)))


def test_a_regression_is_scored_as_statsmodels_and_scikit_learn_score_it():
    rng = np.random.default_rng(1)
    features = sm.add_constant(rng.normal(size=(80, 3)))
    truth = features @ [20, 1, -2, 0.5] + rng.normal(size=80)
    fit = sm.OLS(truth, features).fit()
    engine = pipeline.Engine(pipeline.parse_settings({"models": {"ols": {"parameters": 4, "features": 3}}}))
    for minute, (observed, predicted) in enumerate(zip(truth, fit.fittedvalues, strict=True)):
        issued = minute * MINUTE
        engine.add([pipeline.Forecast("ols", "s", issued, {"temperature": [predicted]}, MINUTE)])
        engine.add([pipeline.Reading("s", issued + MINUTE, {"temperature": observed})])
    expected = {
        "aic": fit.aic / 80,
        "bic": fit.bic,
        "adjusted_r2": fit.rsquared_adj,
        "r2": fit.rsquared,
        "mae": metrics.mean_absolute_error(truth, fit.fittedvalues),
        "rmse": metrics.root_mean_squared_error(truth, fit.fittedvalues),
        "rmsle": metrics.root_mean_squared_log_error(truth, fit.fittedvalues),
    }
    row = pipeline.score_rows(engine)[0]
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-12)
