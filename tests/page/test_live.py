"""The page in Chromium, on the real service and a real broker."""

import os
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import pytest
import yaml
from playwright.sync_api import expect

from pipeline.core.clock import HOUR, MINUTE, SECOND, format_time, wall_time
from pipeline.core.facts import Forecast, Reading
from pipeline.demo.forecasters import SIZES
from pipeline.demo.show import OPENING, RELEASES
from pipeline.demo.story import Story
from tests.support import releases
from tests.support.faults import ShiftedClock
from tests.support.machine import program
from tests.support.page import PHONE, deliver, drag, send, traces
from tests.support.weather import history


@pytest.mark.mosquitto
def test_from_nothing_to_a_score_then_trouble_with_the_broker_and_the_monitor(
    service, broker, visit, tmp_path
):
    tools, clock = Path(program("mosquitto_pub")).parent, ShiftedClock(tmp_path, wall_time())
    page = visit(service.start(program=clock.program).url + "/", may_fail=True)
    expect(page.locator("#welcome li")).to_have_text(["sensors/+", "forecasts/+/+"])
    lines = page.locator("#welcome pre").last.inner_text()
    issue, seconds, read = re.fullmatch(r"(.+) &&\nsleep (\d+) &&\n(.+)", lines.strip()).groups()
    for count, line in enumerate((issue, read)):
        clock.shift(count * int(seconds) * SECOND)
        subprocess.run(["sh", "-c", line], check=True, env={"PATH": f"{tools}:{os.environ['PATH']}"})
        service.wait_for_messages(count + 1)
    expect(page.locator(".model dd")).to_have_text(["0.50°C", "+0.50°C", "100.0%"])
    expect(page.locator("#welcome")).to_be_hidden()
    expect(page.locator("#time-chart .point")).to_have_count(2)
    expect(page.locator("#time-chart .xtick", has_text=".")).to_have_count(0)

    broker.publish([("sensors/test", '{"temperature": "<b>warm</b>"}')])
    expect(page.locator("#dropped li").first).to_contain_text("<b>warm</b>")
    broker.stop()
    expect(page.locator("#contact-notice")).to_contain_text("not connected to the broker")
    service.stop(signal.SIGKILL)
    expect(page.locator("#contact-notice")).to_contain_text("are not live")
    expect(page.locator("#contact")).to_have_text("No contact")
    expect(page.locator("main")).to_have_css("opacity", "0.4")
    broker.start()
    service.start(program=clock.program)
    expect(page.locator("#contact")).to_contain_text("Live")
    expect(page.locator("main")).to_have_css("opacity", "1")


def test_the_first_messages_and_the_first_mistakes(service, broker, visit):
    service.configure(champion="lsmt")
    now = wall_time()
    send(service.start(), broker, [Forecast("arima", "attic", now, {"temperature": [20]}, HOUR)])
    page = visit(service.url + "/")
    expect(page.locator("#horizon-note")).to_contain_text("Nothing to draw yet")
    expect(page.locator("#horizon-chart .xtick")).to_have_count(0)
    expect(page.locator("#time-chart .xtick").first).to_contain_text(":")
    assert [tick for tick in page.locator("#time-chart .xtick").all_text_contents() if "." in tick] == []

    in_fahrenheit = Reading("attic", now - HOUR, {"temperature": 68})
    send(
        service,
        broker,
        [Forecast("lstm", "attic", now - 2 * HOUR, {"temperature": [20]}, HOUR), in_fahrenheit],
    )
    expect(page.locator("#notices")).to_contain_text("looks like Fahrenheit")
    expect(page.locator("#headline")).to_have_text("The set-up needs attention")
    expect(page.locator("#notices")).to_contain_text("the champion, “lsmt”, has no forecasts")


def test_a_correction_is_folded_away_stays_open_and_is_copied_whole(service, broker, visit):
    now, sensor = wall_time(), "a`b`c  `<i>"
    forecast = Forecast("lstm", sensor, now - 2 * HOUR, {"temperature": [20]}, HOUR)
    send(service.start(), broker, [forecast, Reading(sensor, now - HOUR, {"temperature": 68})])
    page = visit(service.url + "/", permissions=["clipboard-read"])
    notice = page.locator("#notices .notice", has_text="Fahrenheit")
    expect(notice).to_contain_text(sensor)
    expect(notice.locator("pre")).to_be_hidden()
    notice.get_by_text("What to do").click()
    updated = page.inner_text("#contact")
    expect(page.locator("#contact")).not_to_have_text(updated)
    notice.get_by_role("button", name="Copy").click()
    (rule,) = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))["corrections"]
    assert (rule["sensor"], rule["unit"]) == (sensor, "fahrenheit")


def test_with_every_sensor_silent_the_headline_says_so(service, broker, visit):
    end = wall_time()
    send(service.start(), broker, releases.readings(end - 20 * HOUR, 4) + releases.forecasts("lstm", end, 4))
    page = visit(service.url + "/")
    expect(page.locator("#headline")).to_have_text("No sensor is sending readings")
    expect(page.locator(".model .chip")).to_have_text("No evidence")
    expect(page.locator("#sensor-troubles")).to_contain_text("Sensor silent at attic since")


def test_a_bad_release_shows_with_its_place_and_an_update_keeps_the_zoom(service, broker, visit):
    service.configure(clock="event", champion="seasonal", models=SIZES)
    story, bad = Story(20_000 * 24 * HOUR, RELEASES), RELEASES[1].hour
    service.start()
    deliver(service, broker, story.messages(range(OPENING - 21 * 24, bad)))
    page = visit(service.url + "/#model=ridge&window=7d", color_scheme="dark")
    expect(page.locator("#headline")).to_have_text("Both models are healthy")
    ridge = page.locator(".model.chosen")
    for fact in ("last reading; positive first at", "claim 80.0%", "seasonal: MAE"):
        expect(ridge).to_contain_text(fact)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 25)")

    deliver(service, broker, story.messages(range(bad, bad + 36)))
    expect(page.locator("#headline")).to_have_text("ridge needs attention")
    expect(ridge).to_contain_text("Version 1.1 followed 1.0")
    expect(page.locator("#time-chart .annotation")).to_have_text("1.1")
    ridge.locator(".troubles a", has_text="jfk").click()
    expect(page.locator("#time-note")).to_contain_text("Degraded since")
    expect(page.locator("#score-table tbody tr")).to_have_count(13)
    for score in ("AIC", "Adjusted R²", "Pinball"):
        expect(page.locator("#score-table thead")).to_contain_text(score)

    def shown():
        return page.evaluate("document.getElementById('time-chart').layout.xaxis.range")

    whole = shown()
    drag(page, "time-chart", 0.3, 0.5)
    expect(page.locator("#time-note")).not_to_contain_text("Drag")
    zoomed, versions = shown(), page.locator("#versions").inner_text()
    assert whole[0][:10] < zoomed[0][:10] < zoomed[1][:10] < whole[1][:10]
    deliver(service, broker, story.messages(range(bad + 36, bad + 40)))
    expect(page.locator("#versions")).not_to_have_text(versions, use_inner_text=True)
    assert shown() == zoomed
    page.click("#unzoom")
    expect(page.locator("#time-note")).to_contain_text("Drag")


def test_a_stopped_broker_stays_in_sight_with_its_time_behind_a_token_in_the_address(
    service, broker, browser
):
    send(service.start(), broker, history())
    service.stop()
    service.configure(http={"token": "a-long-enough-secret"})
    service.start()
    page = browser.new_page(timezone_id="UTC", locale="sv")
    page.goto(service.url.replace("//", "//name:a-long-enough-secret@") + "/#sensor=attic")
    expect(page.locator("#contact")).to_contain_text("Live")
    expect(page.locator("#time-chart .js-line")).to_have_count(2)
    expect(page.locator("#headline")).not_to_be_in_viewport()
    before = wall_time() - SECOND
    broker.stop()
    notice = page.locator("#contact-notice")
    expect(notice).to_contain_text("not connected to the broker")
    expect(notice).to_be_in_viewport()
    minutes = {format_time(time)[11:16] for time in (*range(before, wall_time(), SECOND), wall_time())}
    assert re.search(r"since .* (\d\d:\d\d):", notice.inner_text())[1] in minutes
    page.close()


def test_a_reading_that_comes_too_late_says_so(service, broker, visit):
    issued = wall_time() - MINUTE
    forecast = Forecast("trial", "a`b", issued, {"temperature": [21.5, 21.6]}, 5 * SECOND)
    send(service.start(), broker, [forecast, Reading("a`b", issued + 22 * SECOND, {"temperature": 21.4})])
    card = visit(service.url + "/").locator(".model")
    expect(card).to_contain_text("0 of 2 points paired")
    expect(card).to_contain_text(re.compile("nearest reading is 12s after .* at a`b, .* allows 2s 500ms"))


def test_a_typo_that_six_models_share_is_one_notice(service, broker, visit):
    typos = ["atic", "celar"]
    forecasts = [fact for number in range(6) for fact in history(typos, 6, model=f"m{number}")[1::2]]
    send(service.start(), broker, history(["attic", "cellar"], 6)[::2] + forecasts)
    page = visit(service.url + "/")
    expect(page.locator("#notices")).to_contain_text("m0, m1, m2 and 3 more")
    expect(page.locator("#notices .notice")).to_have_count(1)
    expect(page.locator("#notices")).to_contain_text("This concerns 2 sensors", use_inner_text=True)
    expect(page.locator("#horizon-note")).to_contain_text("To compare models, set champion")


def test_a_zoom_brings_the_real_readings_in_place_of_means(service, broker, visit):
    end = wall_time()
    values = [20 + number % 7 for number in range(3000)]
    readings = [{"time": end - (3000 - at) * MINUTE, "temperature": x} for at, x in enumerate(values)]
    deliver(service.start(), broker, [("sensors/attic", readings)])
    send(service, broker, history(["attic"], 6)[1::2])
    page = visit(service.url + "/")
    expect(page.locator("#time-note")).to_contain_text("drawn as means")
    drag(page, "time-chart", 0.4, 0.5)
    expect(page.locator("#time-note")).not_to_contain_text("drawn as means")
    observed = next(trace for trace in traces(page, "time-chart") if trace.get("name") == "observed")
    assert set(observed["y"]) == {*values, None}


def test_work_that_takes_many_requests_is_waited_for(service, broker, visit):
    send(service.start(), broker, history())
    page = visit(service.url + "/")
    expect(page.locator("#scope")).to_contain_text("last 24h")
    page.route("**/page/overview?*window=30d*", lambda route: route.fulfill(status=202, body="{}"))
    page.click("#windows a:text('30d')")
    expect(page.locator("#contact")).to_have_text("Calculating…")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#scope")).to_contain_text("last 30d")
    expect(page.locator("#contact")).to_contain_text("Live")


@pytest.fixture
def proxy(service):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with urlopen(service.url + self.path.removeprefix("/under/here")) as answer:
                self.send_response(200)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(answer.read())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/under/here/"
        server.shutdown()


def test_a_deep_link_with_odd_names_on_a_phone_behind_a_proxy(service, broker, proxy, visit):
    sensor, model = "<img src=x onerror=alert(1)> & 100% Küche=" + "x" * 120, "z<b>%{y}&amp;"
    facts = history(["attic"], 6) + history([sensor], 6, model=model)
    send(service.start(), broker, facts + history(["garden"], 9, model="typo")[1::2])
    page = visit(f"{proxy}#sensor={quote(sensor)}", **PHONE)
    expect(page.locator("#scores-title")).to_have_text(f"Every score by horizon: {model} at {sensor}")
    expect(page.locator("#score-table tbody tr")).to_have_count(4)
    expect(page.locator("#time-chart .js-line")).to_have_count(2)
    expect(page.locator("#timeline")).to_be_in_viewport()
    expect(page.locator("#notices")).to_contain_text("typo forecasts 'garden', which has no readings")
    expect(page.locator(".model", has_text="typo")).to_contain_text("Not pairing")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.evaluate("location.hash = 'sensor=nobody&model=nothing'")
    expect(page.locator("#time-note")).to_contain_text("No sensor is called “nobody”")
    expect(page.locator("#notices")).to_contain_text("No model is called “nothing”")


def test_bad_queries_are_refused_and_the_chart_package_stays_unimported(service):
    service.start(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert service.get("/page/overview", window="1y")[0] == 400
    assert service.get("/page/forecasts", horizon="-1")[0] == 400
    assert service.get("/page/days", zone="Mars/Olympus")[0] == 400
    for view in ("detail", "readings", "forecasts", "days", "hours", "versions", "episodes"):
        assert service.get(f"/page/{view}", model="nobody", sensor="nowhere", start=9, end=5)[0] == 200
    assert service.get("/page/../routes.py")[0] == 404
    assert service.get("/page/sensors", model="nobody")[0] == 200
    assert "pipeline.web.page" in service.log.read_text() and "plotly" not in service.log.read_text()
