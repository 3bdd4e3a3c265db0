import pytest
import yaml

from pipeline.core.errors import InputError
from pipeline.settings import Settings, describe_settings, load_settings, parse_settings
from tests.support.service import command


@pytest.fixture
def load(tmp_path):
    def read(text, **flags):
        file = tmp_path / "settings.yml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(file, **flags)

    return read


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("windws: [1h]", "windws: unknown key; did you mean windows?"),
        ("models: {a: {paramters: 3}}", "models.a.paramters: unknown key; did you mean parameters?"),
        ("readings: [{topik: a}]", "readings[0].topik: unknown key; did you mean topic?"),
        ("windows: [1x]", "windows[0]: '1x' is not a duration; write seconds, or 90s, 5m, 1h, 7d"),
        ("windows: 24h", "windows: expected a list, found a single value; put it in [brackets]"),
        ("readings: {format: tasmota}", "found keys and values; put it in [brackets], or after a dash"),
        ("mqtt: {password:hunter2}", "mqtt.password: put a space after the colon"),
        ("mqtt: {host: a}", "mqtt.host: unknown key; use one of url, "),
        ("readings: [{topic: home/{sensor}}]", "put the topic in quotes"),
        ("readings:\n  - topic: {sensor}/state", "put the topic in quotes"),
        ("windows: [24h, 1d]", "windows: list one or more different lengths"),
        ("windows: [0]", "windows: must be longer than 0"),
        ("pairing: {method: closest}", "pairing.method: 'closest' is not one of"),
        ("timezone: Mars/Base", "timezone: 'Mars/Base' is unknown"),
        ("mqtt: {url: 'http://host'}", "mqtt.url: write mqtt://HOST:PORT"),
        ("mqtt: {password_file: /no/such}", "mqtt.password_file: cannot read /no/such"),
        ("mqtt: {tls: {verify: false}}", "mqtt.tls: has no effect on mqtt://"),
        ("http: {listen: 80}", "http.listen: write HOST:PORT"),
        ("limits: {points: 0}", "limits.points: write a whole number, over 0"),
        ("variables: {humidity: {unit: pascals}}", "variables.humidity.threshold: set the error, in pascals"),
        ("variables: {co2: {threshold: 5}}", "variables.co2.unit: set a lower-case word"),
        ("variables: {humidity: {threshold: '1,5'}}", "threshold: write a number with a decimal point"),
        ("variables: {humidity: {range: [9, 1]}}", "variables.humidity.range: write [lowest, highest]"),
        ("retention: 9d\nretention: 40d", "line 2: not valid YAML: retention is set twice"),
        ("mqtt:\n\turl: x", "indent with spaces, not tabs"),
        ("mqtt:\n  url:\xa0x\n  username: a", "retype its no-break space"),
        ("- a", "expected keys and values"),
        ("# °C".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(load, text, error):
    with pytest.raises(InputError) as raised:
        load(text)
    assert error in str(raised.value)


def test_a_bad_setting_is_one_line_and_exit_2(tmp_path):
    (tmp_path / "bad.yml").write_text("retension: 9d")
    for name in ("run", "check-config"):
        result = command(name, "-c", tmp_path / "bad.yml")
        assert (result.returncode, result.stderr) == (
            2,
            "error: retension: unknown key; did you mean retention?\n",
        )


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    text = "mqtt: {url: 'mqtt://file'}\ntimezone: Asia/Tokyo\nwindows: [1h]"
    monkeypatch.setenv("FORECAST_MONITOR_MQTT_URL", "mqtt://variable")
    monkeypatch.setenv("FORECAST_MONITOR_WINDOWS", "6h, 2d")
    settings = load(text)
    assert (settings.mqtt.url, settings.timezone) == ("mqtt://variable", "Asia/Tokyo")
    assert [window.text for window in settings.windows] == ["6h", "2d"]
    assert load(text, broker="mqtt://flag").mqtt.url == "mqtt://flag"


def test_an_unknown_variable_is_an_error_unless_kubernetes_set_it(monkeypatch):
    monkeypatch.setenv("FORECAST_MONITOR_PORT_19883_TCP_ADDR", "x")
    assert load_settings() == Settings()
    monkeypatch.setenv("FORECAST_MONITOR_RETENSION", "9d")
    with pytest.raises(InputError, match="did you mean FORECAST_MONITOR_RETENTION"):
        load_settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows_read_the_same(load, encoding):
    assert list(load("models:\r\n  Küche: {step: 5m}\r\n".encode(encoding)).models) == ["Küche"]


def test_names_that_yaml_would_take_for_something_else_stay_text(load):
    settings = load("models: {no: {}, 0x00158d: {}, 007: {}}\nmqtt: {password: 0123}")
    assert (list(settings.models), settings.mqtt.password) == (["no", "0x00158d", "007"], "0123")


def test_a_variable_keeps_its_defaults_until_its_unit_changes(load):
    variables = load(
        "variables: {temperature: {threshold: 2}, humidity: {unit: pascals, threshold: 90}}"
    ).variables
    assert (variables["temperature"].range, variables["humidity"].range) == ((-90, 150), None)


def test_a_unit_may_be_written_as_its_symbol(load):
    variables = load("variables: {temperature: {unit: °C}, humidity: {unit: Pa, threshold: 100}}").variables
    assert (variables["temperature"].range, variables["humidity"].unit) == ((-90, 150), "pascals")


def test_retention_is_never_less_than_twice_the_longest_window(load):
    assert load("windows: [20d]\nretention: 1d").retention.text == "40d"


def test_the_effective_settings_hide_secrets_and_read_back_the_same(load):
    secret = load("mqtt: {url: 'wss://me:hunter%402@host/mqtt?key=hunter3'}\nhttp: {token: hunter4}")
    assert (secret.mqtt.username, secret.mqtt.password) == ("me", "hunter@2")
    assert "hunter" not in describe_settings(secret)
    plain = load("windows: [90m]\nvariables: {co2: {unit: ppm, threshold: 50}}\nmodels: {a: {step: 5m}}")
    assert parse_settings(yaml.safe_load(describe_settings(plain))) == plain
