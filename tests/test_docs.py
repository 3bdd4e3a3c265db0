"""The manual keeps up with the product."""

import doctest
import re
import subprocess
from functools import partial

import pytest
import yaml

from pipeline.core.clock import MINUTE, wall_time
from pipeline.engine import SCORE_NAMES
from pipeline.settings import Limits, Model, Settings, Variable, load_settings
from tests.support.faults import flood
from tests.support.machine import ROOT, program
from tests.support.service import command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_every_score_is_defined():
    assert [name for name in SCORE_NAMES if f"`{name}`" not in page("scores.md")] == []


def test_every_setting_is_described():
    keys = [key for section in (Settings, Variable, Model) for key in section.__struct_fields__]
    assert [key for key in keys if not re.search(rf"`{key}[`.]", page("settings.md"))] == []
    assert [key for key in Limits.__struct_fields__ if key not in page("guarantees.md")] == []


def test_the_examples_of_settings_load(tmp_path):
    examples = re.findall(
        r"```yaml\n(.*?)```", page("settings.md") + page("corrections.md") + PAGES[0].read_text(), re.DOTALL
    )
    assert len(examples) > 2
    for example in examples:
        (tmp_path / "example.yml").write_text(example)
        assert load_settings(tmp_path / "example.yml") != Settings()


def test_the_python_examples_run():
    result = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        target = file.parent / path if path else file
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_help_cuts_no_summary_short(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in command("--help").stdout.partition("Commands:")[2]


def publishing_steps(text, broker):
    """For each block of `mosquitto_pub` commands, a function that runs it."""
    publish = f"{program('mosquitto_pub')} -h 127.0.0.1 -p {broker.port}"
    return [
        partial(subprocess.run, ["sh", "-ec", lines.replace("mosquitto_pub", publish)], check=True)
        for lines in re.findall(r"```sh\n(mosquitto_pub.*?)```", text, re.DOTALL)
    ]


def test_the_readmes_messages_give_a_score_on_any_day(broker, service):
    (publish,) = publishing_steps(PAGES[0].read_text(), broker)
    service.start()
    publish()
    service.wait(lambda: service.metric("forecast_pairs", variable="temperature", window="24h"))


def test_the_walk_through_gives_a_score_and_a_condition_and_takes_both_back(broker, service):
    forecast, break_it = publishing_steps(page("walkthrough.md"), broker)
    settings, _, correction = re.findall(r"```yaml\n(.*?)```", page("walkthrough.md"), re.DOTALL)
    service.configure(readings=yaml.safe_load(settings)["readings"])
    service.start()
    reading = {"temperature": 21.4, "last_seen": wall_time() - MINUTE}
    flood(broker, [("zigbee2mqtt/attic", reading)])
    forecast()
    service.wait(lambda: service.metric("forecast_pairs", model="trial"))
    break_it()
    service.wait(lambda: service.metric("forecast_condition", condition="nonfinite", model="trial"))
    service.stop()
    service.config.write_text(service.config.read_text() + correction)
    scrape = service.start().get("/metrics")[1]
    assert ('sensor="attic"' in scrape, "trial" in scrape) == (True, False)
