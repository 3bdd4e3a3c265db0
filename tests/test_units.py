import numpy as np
import pytest

from pipeline.core.units import convert


@pytest.mark.parametrize(
    ("value", "unit", "wanted", "expected"),
    [
        (68.0, "F", "celsius", 20.0),
        (28.4, "°F", "celsius", -2.0),
        (278.15, "K", "celsius", 5.0),
        (-40.0, "degC", "fahrenheit", -40.0),
        (273.15, "kelvin", "fahrenheit", 32.0),
        (0.57, "ratio", "percent", 57.0),
        (12.34, "hPa", "pascals", 1234.0),
        (0.1 + 0.2, "PPM", "ppm", 0.1 + 0.2),
        (np.inf, "F", "celsius", np.inf),
    ],
)
def test_floats_and_arrays_convert_alike_and_exactly(value, unit, wanted, expected):
    assert convert(value, unit, wanted) == expected
    assert convert(np.array([value]), unit, wanted).tolist() == [expected]


@pytest.mark.parametrize("unit", ["percent", "furlongs", ""])
def test_another_quantity_is_refused(unit):
    with pytest.raises(ValueError, match="cannot be converted to celsius"):
        convert(1.0, unit, "celsius")
