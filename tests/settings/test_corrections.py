import pytest
import yaml

from pipeline.core.clock import format_time
from pipeline.core.errors import InputError
from pipeline.settings import describe_settings, load_settings, parse_settings


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "settings.yml").write_text(text)
        return load_settings(tmp_path / "settings.yml")

    return read


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ("{sensor: a}", ".exclude: the rule does nothing"),
        ("{sensor: a, exclude: false}", ".exclude: the rule does nothing"),
        ("{sensor: , exclude: true}", ".sensor: the rule selects everything"),
        ("{sensor: '', exclude: true}", ".sensor: is empty"),
        ("{senser: a, exclude: true}", ".senser: unknown key; did you mean sensor?"),
        ("{sensor: a, exclude: true, rename: b}", ".rename: has no effect beside exclude"),
        ("{model: a, of: readings, exclude: true}", ".of: readings have no model"),
        ("{sensor: a, of: reading, exclude: true}", ".of: 'reading' is not one of"),
        ("{version: 1, rename: b}", ".rename: name the sensor or the model"),
        ("{sensor: a, offset: 1}", ".variable: is missing"),
        ("{variable: temp, offset: 1}", ".variable: 'temp' is unknown; write one of temperature, humidity"),
        ("{variable: humidity, offset: nan}", ".offset: write a number"),
        ("{variable: humidity, scale: 0}", ".scale: write a number"),
        ("{variable: humidity, unit: kelvin}", ".unit: 'kelvin' is not a unit for humidity (percent)"),
        ("{sensor: a, unit: farenheit}", ".unit: 'farenheit' is not a unit for temperature (celsius)"),
        ("{sensor: a, unit: °C}", ".unit: temperature is scored in that unit"),
        ("{from: 03.01.2027, exclude: true}", ".from: '03.01.2027' is not a time"),
        ("{from: 2027-01-03, to: 2027-01-03, exclude: true}", ".to: must be later than from"),
        ("{sensor: z, unit: kelvin}", ": repeats corrections[0] and would apply twice"),
        ("exclude", ": expected keys and values"),
    ],
)
def test_a_bad_rule_gets_one_line_with_its_place(load, rule, error):
    with pytest.raises(InputError) as raised:
        load(f"corrections:\n  - {{sensor: z, unit: kelvin}}\n  - {rule}")
    assert str(raised.value).startswith(f"corrections[1]{error}")
    assert "\n" not in str(raised.value)


def test_a_time_without_a_zone_follows_the_setting(load):
    rule = "{from: 2027-07-01, to: 2027-07-01T08:00Z, exclude: true}"
    settings = load(f"corrections: [{rule}]\ntimezone: Europe/Berlin")
    assert list(map(format_time, settings.corrections[0].period)) == [
        "2027-06-30T22:00:00Z",
        "2027-07-01T08:00:00Z",
    ]
    assert parse_settings(yaml.safe_load(describe_settings(settings))) == settings


@pytest.mark.parametrize(
    "before",
    [
        "corrections:\n  - {sensor: a, exclude: true}\nwindows: [1h]",
        "corrections:\n- sensor: a\n  exclude: yes",
        "corrections: [{sensor: a, exclude: true}]\ncorrections:",
        "corrections:\ncorrections: [{sensor: a, exclude: true}]",
    ],
)
def test_a_block_can_be_appended_to_a_file_that_has_one(load, before):
    settings = load(before + "\ncorrections: [{sensor: 007, rename: no}]")
    assert [(rule.sensor, rule.rename) for rule in settings.corrections] == [("a", None), ("007", "no")]


@pytest.mark.parametrize("before", ["timezone: UTC", "corrections:\n  - {sensor: a, exclude: true}\n  "])
def test_a_block_that_does_not_start_a_line_is_told_to(load, before):
    with pytest.raises(InputError, match="`corrections` must start a line"):
        load(before + "corrections: [{sensor: b, exclude: true}]")
