import json

import numpy as np

from pipeline.core.clock import DAY
from pipeline.decode import Decoder
from pipeline.demo.forecasters import SIZES, TRAINING, Ridge
from pipeline.demo.story import Story
from pipeline.demo.weather import Weather
from pipeline.engine import Engine
from pipeline.settings import Settings


def forecasts(story, hours):
    return [message for message in story.messages(hours) if message[0].startswith("forecasts/")]


def test_forecasters_see_only_the_past():
    hour, altered = 40 * 24 + 5, Story(0)
    for table in vars(altered._weather).values():
        table[hour + 1 :] += 7
    assert forecasts(altered, range(hour - 30, hour + 1)) == forecasts(Story(0), range(hour - 30, hour + 1))
    later = range(hour + 1, hour + 2)
    assert not set(forecasts(altered, later)) & set(forecasts(Story(0), later))


def test_an_hour_is_the_same_alone_as_in_a_batch():
    batch = dict(Story(0).messages(range(1000, 1020)))
    alone = dict(Story(0).messages(range(1013, 1014)))
    assert len(alone) == 9
    assert all(json.loads(payload) in json.loads(batch[topic]) for topic, payload in alone.items())


def test_the_declared_size_is_the_true_one():
    ridge = Ridge(Weather().past(0, 600, TRAINING), 600)
    assert SIZES["ridge"] == {"features": len(ridge._weights), "parameters": len(ridge._weights) + 1}


def test_a_whole_loop_is_scored_without_a_drop_and_the_forecasters_differ():
    engine, decoder = Engine(), Decoder(Settings())
    decoded = [decoder.decode(*message, 0) for message in Story(20_000 * DAY).messages(range(98 * 24))]
    assert not any(one.drops for one in decoded)
    assert engine.add([fact for one in decoded for fact in one.facts]) == {}
    ridge, seasonal = (report.fleet.scores for report in engine.reports(windows=[None]))
    assert (ridge["mae"] < 0.9 * seasonal["mae"]).all()
    assert np.isfinite([ridge["rmsle"], seasonal["rmsle"]]).all()
    assert (abs(ridge["coverage"] - ridge["nominal_coverage"]) < 0.1).all()
