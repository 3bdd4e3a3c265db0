import io

from rich.console import Console

from pipeline.core.clock import HOUR
from pipeline.core.facts import Forecast, Reading
from pipeline.engine import Engine
from pipeline.report.terminal import render_reports


def shown(facts):
    engine = Engine()
    engine.add(facts)
    console = Console(file=io.StringIO(), width=80)
    console.print(render_reports(engine.reports(windows=[None]), engine.settings))
    return console.file.getvalue()


def test_many_sensors_and_horizons_stay_short_and_show_the_worst():
    facts = []
    for number in range(100):
        name = f"s{number}"
        facts += [Reading(name, hour * HOUR, {"temperature": 20 + hour % 2}) for hour in range(241)]
        facts.append(Forecast("m", name, 0, {"temperature": [20.0 + number] * 240}, HOUR))
    lines = shown(facts).splitlines()
    assert len(lines) < 45
    assert "temperature (celsius) at 12 of 240 horizons" in lines
    assert any(line.split()[:2] == ["240", "10d"] for line in lines)
    worst = lines.index("temperature (celsius) at the worst 10 of 100 sensors")
    assert lines[worst + 3].split()[:4] == ["s99", "240", "98.50", "+98.50"]


def test_names_stay_text_and_no_figure_is_cut():
    names = ["[bold]a[/] :smile:", "b\x1b[2J" + "x" * 150]
    bands = {"temperature": {0.1: [19.0], 0.9: [22.0]}}
    facts = [Reading(name, HOUR, {"temperature": 20}) for name in names]
    facts += [Forecast("[red]m", name, 0, {"temperature": [-1e38]}, HOUR, quantiles=bands) for name in names]
    text = shown(facts)
    assert all(part in text for part in ("[red]m", "[bold]a[/]", ":smile:", "b\\x1b[2J", "-1e+38"))
    assert "\x1b" not in text and "…" not in text
    assert ["1", "1h", "0.15", "100.0%", "80.0%", "3.00", "0"] in [line.split() for line in text.splitlines()]


def test_nothing_due():
    assert shown([]) == "No forecast is due.\n"
