import pandas as pd
import polars as pl
import pytest

import pipeline
from pipeline.core.clock import Moment
from pipeline.core.errors import InputError
from pipeline.settings import parse_settings
from tests.support.periods import EVENTS, as_flags, as_frames, assert_answers, nested, versioned_history

FACTS, SETTINGS, ZONE = versioned_history(), parse_settings({"events": EVENTS}), "America/New_York"


def in_pandas(frame):
    frame = pd.DataFrame(frame.to_dicts())
    for name in {"time", "issued"} & set(frame):
        frame[name] = pd.to_datetime(frame[name], format="ISO8601").dt.tz_convert("Asia/Tokyo")
    return frame


def test_polars_frames_and_paths_give_a_polars_frame(tmp_path):
    options = {"by": "hour", "timezone": ZONE, "settings": {"events": EVENTS}}
    scores = pipeline.evaluate(*as_frames(FACTS), **options)
    assert_answers(nested(scores.to_dicts()), FACTS, SETTINGS, "hour", ZONE)
    _, readings, _, forecasts = as_flags(FACTS, tmp_path)
    assert pipeline.evaluate(str(readings), [forecasts], **options).equals(scores)


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame,
        lambda frame: frame.set_index(["sensor", "time"]),
        lambda frame: frame.set_index("time").rename_axis(None),
        lambda frame: frame.set_index("time", drop=False).astype({"sensor": "category"}),
        lambda frame: frame.convert_dtypes().sample(frac=1, random_state=0),
        lambda frame: frame.astype(object),
    ],
)
def test_pandas_frames_give_a_pandas_frame(shape):
    readings, forecasts = (shape(in_pandas(frame)) for frame in as_frames(FACTS))
    start = pd.Timestamp("2025-11-01 09:00", tz="Asia/Tokyo")
    scores = pipeline.evaluate(readings, forecasts, by="version", start=start, settings=SETTINGS)
    assert isinstance(scores, pd.DataFrame)
    assert_answers(nested(scores.to_dict("records")), FACTS, SETTINGS, "version", start=Moment("2025-11-01"))


def test_keywords_describe_a_frame_and_nan_is_due():
    times = pd.date_range("2026-01-01", periods=3, freq="h")
    readings = pd.Series([32.0, 50.0, 68.0], times, name="temperature")
    forecasts = pd.DataFrame({"issued": times[0], "time": times[1:], "temperature": [11.0, float("nan")]})
    unit = {"readings:temperature": "fahrenheit"}
    row = pipeline.evaluate(readings, forecasts, sensor="attic", model="m", unit=unit).iloc[0]
    assert (row["model"], row["due"], row["pairs"], row["bias"]) == ("m", 2, 1, pytest.approx(1))


def test_an_empty_answer_has_its_columns():
    full, empty = (pipeline.evaluate(*as_frames(FACTS), by="day", end=end) for end in (None, "2020-01-01"))
    assert (len(empty), empty.schema) == (0, full.schema)


def test_mistakes_are_named():
    readings, forecasts = as_frames(FACTS)
    with pytest.raises(InputError, match=r"^forecasts: .*issue"):
        pipeline.evaluate(readings, forecasts.drop("issued"))
    backtest = forecasts.rename({"issued": "cutoff"}).drop("model", "version")
    with pytest.raises(InputError, match="both the reading and the forecast"):
        pipeline.evaluate(backtest, backtest)
    with pytest.raises(TypeError, match="no keyword 'sensors'"):
        pipeline.evaluate(readings, forecasts, sensors=["attic"])
    with pytest.raises(TypeError, match="not dict"):
        pipeline.evaluate({}, forecasts)


@pytest.mark.parametrize(("frame", "kind"), [("polars", pl.DataFrame), ("pandas", pd.DataFrame)])
def test_a_data_folder(cli, tmp_path, frame, kind):
    assert (
        cli("import", "--data-dir", tmp_path / "data", "--clock", "event", *as_flags(FACTS, tmp_path)).status
        == 0
    )
    options = {"by": "day", "timezone": ZONE, "sensor": "attic", "settings": SETTINGS, "frame": frame}
    scores = pipeline.evaluate_folder(tmp_path / "data", **options)
    assert isinstance(scores, kind)
    rows = nested(scores.to_dicts() if frame == "polars" else scores.to_dict("records"))
    assert_answers(rows, [x for x in FACTS if x.sensor == "attic"], SETTINGS, "day", ZONE)
