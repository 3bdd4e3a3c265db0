"""What an episode says has changed."""

import numpy as np
import pytest

from pipeline.core.clock import DAY, HOUR, MINUTE
from pipeline.insight import Insights
from tests.insight.worlds import START, engine_with, grid, noisy, predict, read, weather

STEP, ONSET, NOW = 10 * MINUTE, START + 6 * DAY + 5 * HOUR, START + 8 * DAY
TIME = grid(8, STEP)
USUAL_MAE = 0.3 * np.sqrt(2 / np.pi)


def engine_of(fault, deployed=START, others=(), sensor_offset=0, mended=NOW):
    """`lstm` gets the fault at ONSET, and is version 2 from `deployed` on."""
    engine, rng = engine_with(), np.random.default_rng(0)
    read(engine, TIME, weather(TIME) + rng.normal(0, 0.01, len(TIME)) + sensor_offset * (TIME > ONSET))

    def forecast(issued, valid, horizon):
        error = rng.normal(0, 0.3, len(valid))
        return weather(valid) + np.where((issued >= ONSET) & (issued < mended), fault(error, horizon), error)

    for version, issued in (("1", TIME[deployed > TIME]), ("2", TIME[deployed <= TIME])):
        if len(issued):
            predict(engine, issued, STEP, 12, forecast, version=version)
    for seed, spread in enumerate(others):
        predict(engine, TIME, STEP, 12, noisy(spread, seed), f"other {seed}")
    return engine


def episode_of(*arguments, **options):
    episodes = Insights(engine_of(*arguments, **options)).findings(NOW).episodes
    (episode,) = (one for one in episodes if one.model == "lstm")
    return episode


def tripled(error, _):
    return 3 * error


@pytest.mark.parametrize(
    ("fault", "change", "mae"),
    [
        (tripled, "More scatter at all horizons", 3 * USUAL_MAE),
        (lambda error, _: error + 1, "Running high at all horizons", 1),
        (lambda error, _: error * 1e9, "More scatter at all horizons", 1e9 * USUAL_MAE),
        (lambda error, horizon: error - (horizon == 1), "Running low at horizon 1", 1),
        (lambda error, horizon: error - (horizon < 10), "Running low at horizons 1 to 9", 1),
        (lambda error, horizon: error + 2 * (horizon > 9), "Running high from horizon 10 on", 2),
    ],
)
def test_the_kind_the_horizons_and_the_size(fault, change, mae):
    episode = episode_of(fault)
    assert episode.change == change
    assert (episode.mae, episode.usual_mae) == pytest.approx((mae, USUAL_MAE), rel=0.1)
    assert episode.explanation.startswith(
        f"{change}: MAE {episode.mae / episode.usual_mae:.3g} times the usual"
    )
    assert (episode.version, episode.others_worsened) == (None, None)


def test_the_hours_of_recovery_do_not_dilute_the_size():
    episode = episode_of(lambda error, _: error + 2, mended=ONSET + 10 * HOUR)
    assert episode.end
    assert episode.mae == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(
    ("deployed", "version"), [(ONSET, "2"), (ONSET - 3 * DAY, None), (ONSET + 12 * HOUR, None)]
)
def test_only_a_version_that_came_just_before_is_named(deployed, version):
    episode = episode_of(tripled, deployed)
    assert episode.version == version
    assert ("after version 2 was deployed" in episode.explanation) == bool(version)


def test_whether_the_other_models_worsened_too():
    alone = episode_of(tripled, others=[0.3, 1])
    assert alone.others_worsened is False
    assert alone.change == "More scatter at all horizons, while no other model there worsened"
    together = episode_of(lambda error, _: error, others=[0.3, 0.6], sensor_offset=1)
    assert together.others_worsened is True
    assert together.change.endswith(
        "every other model there worsened too, which points to the weather or the sensor"
    )


def test_the_change_that_labels_a_gauge_stays_while_the_figures_move():
    insights = Insights(engine_of(tripled, ONSET, [0.3]))
    episodes = [one for now in range(ONSET, NOW, HOUR) for one in insights.findings(now).episodes]
    assert len({one.mae for one in episodes}) > 30
    assert len({one.change for one in episodes}) == 1
