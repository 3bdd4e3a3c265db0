import pytest

from pipeline.core.vocabulary import Vocabulary

VOCABULARY = Vocabulary({"temperature": "celsius", "humidity": "percent", "co2": "ppm"})


@pytest.mark.parametrize(
    ("name", "variable", "place", "unit"),
    [
        ("temp", "temperature", "", None),
        ("Air_temperature", "temperature", "", None),
        ("HourlyDryBulbTemperature", "temperature", "", None),
        ("temp_out_c", "temperature", "out", "c"),
        ("inTemp_F", "temperature", "in", "F"),
        ("outtemp", "temperature", "out", None),
        ("tempinf", "temperature", "in", "f"),
        ("temp2f", "temperature", "2", "f"),
        ("tmpf", "temperature", "", "f"),
        ("TempC_SHT", "temperature", "SHT", "C"),
        ("AirTC_Avg (Deg C)", "temperature", "", "Deg C"),
        ("T (degC)", "temperature", "", "degC"),
        ("Temp (0.1 °C)", "temperature", "", "0.1 °C"),
        ("lower_bedroom_temperature", "temperature", "lower_bedroom", None),
        ("temp_hum_sensor_humidity", "humidity", "temp_hum_sensor", None),
        ("relativehumidity_2m", "humidity", "", None),
        ("humidityin", "humidity", "in", None),
        ("% RH", "humidity", "", "%"),
        ("office CO2 (ppm)", "co2", "office", "ppm"),
    ],
)
def test_a_name_tells_its_variable_place_and_unit(name, variable, place, unit):
    assert VOCABULARY.read(name)[:3] == (variable, place, unit)


@pytest.mark.parametrize(
    "name",
    [
        *("Hi Temp", "Low Out Temp", "temperature_2m_max", "dew_point_temperature", "color_temp", "TempUnit"),
        *("humidity (g/m³)", "temperature_forecast", "attempts", "template", "intempo", "linkquality", "t"),
    ],
)
def test_other_quantities_are_no_variable(name):
    assert VOCABULARY.read(name) is None


def test_averages_and_hardware_are_marked():
    assert VOCABULARY.read("Temperature Avg : Avg (°C)").is_average
    assert VOCABULARY.read("cpu_temp").is_hardware
    assert not VOCABULARY.read("device_room_temp").is_hardware


def test_a_humidity_in_pascals_is_the_vapour_pressure():
    vocabulary = Vocabulary({"humidity": "pascals"})
    assert vocabulary.read("Vapour pressure (hPa)")[:3] == ("humidity", "", "hPa")
    assert vocabulary.read("RH") is None
