"""The examples in the pages on messages and sources do what they say."""

import json
import re
import shlex

import pytest
import yaml
from click.testing import CliRunner

from benchmarks import formats
from pipeline.cli import commands
from pipeline.core.drops import Reason
from pipeline.core.facts import Reading
from pipeline.decode import Decoded, Decoder
from pipeline.decode.presets import PRESETS
from pipeline.decode.reader import SourceReader
from pipeline.settings import load_settings
from tests.support.machine import ROOT
from tests.support.messages import NOW, at, decoder

MESSAGES, SOURCES = (
    (ROOT / f"docs/{name}.md").read_text(encoding="utf-8") for name in ("messages", "sources")
)


def example(page, folder):
    (file := folder / "settings.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    return load_settings(file)


def test_every_reason_and_format_is_listed():
    drops = MESSAGES.partition("## Why a value is dropped")[2]
    limits = (ROOT / "docs/guarantees.md").read_text(encoding="utf-8").partition("## Limits")[2]
    assert [reason for reason in Reason if not re.search(rf"[|,] `{reason}`(,| \|)", drops + limits)] == []
    assert {name for known in PRESETS.values() for name in known if f"| `{name}` |" not in SOURCES} == {
        "native"
    }


@pytest.mark.parametrize("page", [MESSAGES, SOURCES], ids=["messages", "sources"])
def test_the_console_example(page):
    payload, arguments, output = re.search(r"\$ echo '(.*)' \| forecast-monitor (.*)\n([^`]*)", page).groups()
    assert CliRunner().invoke(commands, shlex.split(arguments), input=payload).stdout == output


def test_zigbee2mqtt_and_open_meteo_meet_at_one_sensor(tmp_path):
    settings = example((ROOT / "README.md").read_text(encoding="utf-8"), tmp_path)
    (reading,) = Decoder(settings).decode("zigbee2mqtt/0x00158d0001a2b3c4", b'{"temperature": 3}', NOW).facts
    document = next(sample.document for sample in formats.forecasts(1) if sample.name == "open-meteo")
    assert settings.forecasts[0].url.endswith(",".join(list(document["hourly"])[1:]))
    reader, decoded = SourceReader(settings.forecasts[0], settings, {}), Decoded("forecast", [], [])
    reader.read(reader.route_for("", {}), json.dumps(document).encode(), NOW, decoded)
    assert [reading.sensor, decoded.facts[0].sensor] == ["garden", "garden"]


def test_the_bthome_example():
    source = yaml.safe_load(re.search(r"`(\{topic: .gateway.*\})`", SOURCES)[1])
    (reading,) = decoder(readings=[source])(source["topic"], {"id": 202, "value": 17.2}).facts
    assert reading == Reading("porch", None, {"temperature": 17.2})


def test_the_mapping_example(tmp_path):
    decode = Decoder(example(SOURCES, tmp_path)).decode
    assert decode("home/attic/temperature", b"68", NOW).facts == [Reading("attic", None, {"temperature": 20})]
    payload = re.search(r'# (\{"at".*)', SOURCES)[1].encode()
    assert decode("logger/barn", payload, NOW).facts == [
        Reading("barn/1", at("2027-01-02T10:05Z"), {"temperature": 4.2})
    ]
