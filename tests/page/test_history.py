"""The page in Chromium on one finished story: a bad release, its episodes and a rollback."""

import json
import re
from datetime import datetime
from itertools import pairwise
from urllib.request import urlopen
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from pipeline.core.clock import DAY
from pipeline.demo.forecasters import SIZES
from pipeline.demo.show import OPENING
from pipeline.demo.story import FIRST_RELEASE, Release, Story
from tests.support.broker import any_broker
from tests.support.page import PHONE, address, deliver, drag, traces
from tests.support.service import Service

BAD = OPENING + 120
"""3 December 2024, 00:00 UTC."""
STORY = Story(20_000 * DAY, [FIRST_RELEASE, Release(BAD, "1.1", 9), Release(BAD + 60, "1.0")])
HOURS = range(OPENING - 21 * 24, BAD + 7 * 24)
ZONE = "America/New_York"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    settings = {"clock": "event", "champion": "seasonal", "models": {"ridge": SIZES["ridge"]}}
    settings["events"] = {"heat": {"variable": "temperature", "above": 28}}
    span = {"from": "2024-11-29T08:00Z", "to": "2024-11-30T00:00Z", "note": "<b>wet</b> probe"}
    settings["corrections"] = [{"sensor": "jfk", "variable": "humidity", "exclude": True, **span}]
    with (
        any_broker(folder / "broker") as broker,
        Service(folder / "service", broker.url, **settings) as service,
    ):
        deliver(service, broker, STORY.messages(HOURS))
        yield service.url + "/"


@pytest.fixture(scope="module")
def errors():
    """Ridge's temperature errors, worked out from the messages alone: (New York time, horizon, error)."""
    readings, points = {}, []
    for topic, payload in STORY.messages(HOURS):
        for body in json.loads(payload):
            time = datetime.fromisoformat(body.get("time") or body["issued"]).timestamp()
            sensor = topic.rpartition("/")[2]
            if topic.startswith("sensors/"):
                readings[sensor, time] = body["temperature"]
            elif topic.startswith("forecasts/ridge/"):
                points += [(sensor, time + 3600 * n, n, x) for n, x in enumerate(body["temperature"], 1)]
    return [
        (datetime.fromtimestamp(time, ZoneInfo(ZONE)), horizon, value - readings[sensor, time])
        for sensor, time, horizon, value in points
        if (sensor, time) in readings
    ]


def mae(errors, first_day, last_day):
    inside = [
        (horizon, abs(error)) for time, horizon, error in errors if first_day <= f"{time:%F}" <= last_day
    ]
    return np.mean([np.mean([error for own, error in inside if own == n]) for n in range(1, 13)])


def test_the_address_holds_the_whole_view(url, visit):
    page = visit(url + "#sensor=&horizon=x&from=never&sort=nothing&page=-3")
    chosen = page.locator(".model.chosen h2")
    expect(chosen).to_have_text("ridge")
    expect(page.locator("#contact")).to_contain_text("Live")
    page.locator(".model", has_text="champion").click()
    expect(chosen).to_have_text("seasonal")
    page.go_back()
    expect(chosen).to_have_text("ridge")
    page.go_forward()
    expect(chosen).to_have_text("seasonal")

    choices = {"#score": "bias", "#span": "30d", "#horizon": "6"}
    for control, value in choices.items():
        page.select_option(control, value)
    page.click("#scores summary")
    expect(page.locator("#score-table")).to_be_visible()
    page.click("[data-sort=bias]")
    page.fill("#search", "r")
    # Playwright learns of a new address a moment after the page has set it.
    expect(page).to_have_url(re.compile(r"[#&]search=r(&|$)"))
    copy = visit(page.url)
    expect(copy.locator("#score-table")).to_be_visible()
    for control, value in (choices | {"#search": "r", "#sensor": page.input_value("#sensor")}).items():
        expect(copy.locator(control)).to_have_value(value)
    for part in (".model.chosen", "#sensor-table", "#score-table"):
        assert copy.inner_text(part) == page.inner_text(part)


@pytest.mark.parametrize("chart", ["time-chart", "day-chart"])
def test_a_zoom_picks_the_period_and_back_undoes_it(url, visit, chart):
    page = visit(url)
    drag(page, chart, 0.4, 0.6)
    expect(page.locator("#scope")).to_contain_text("sensors, from")
    start, end = (datetime.fromisoformat(address(page)[key]) for key in ("from", "to"))
    hours = (end - start).total_seconds() / 3600
    due = re.search(r"of ([\d,]+) points", page.inner_text(".model.chosen"))[1]
    assert hours > 12 and int(due.replace(",", "")) == pytest.approx(36 * hours, abs=36)
    assert visit(page.url).inner_text("#scope:not(:empty)") == page.inner_text("#scope")
    page.go_back()
    expect(page.locator("#scope")).to_contain_text("over the last 24h")


def test_dates_typed_on_a_phone_are_whole_days_of_the_readers_zone(url, visit, errors):
    page = visit(url, timezone_id=ZONE, locale="en-US", **PHONE)
    expect(page.locator("#zone")).to_contain_text(ZONE)
    page.tap("#open-dates")
    page.fill("[name=fromDay]", "2024-11-21")
    page.fill("[name=toDay]", "2024-11-20")
    page.tap("#dates button")
    expect(page.locator("#dates-error")).to_contain_text("must end after it starts")
    page.fill("[name=toDay]", "2024-11-23")
    with page.expect_response(lambda response: "page/forecasts" in response.url):
        pass  # an update leaves the fields alone
    page.tap("#dates button")
    expect(page.locator(".model.chosen dd").first).to_have_text(
        f"{mae(errors, '2024-11-21', '2024-11-23'):.2f}°C"
    )
    assert (address(page)["from"], address(page)["to"]) == ("2024-11-21T05:00Z", "2024-11-24T05:00Z")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_dates_and_charts_need_no_mouse(url, visit):
    page = visit(url + "#sensor=jfk", timezone_id="UTC", locale="en-US")
    expect(page.locator("#time-chart")).to_be_focused()
    page.locator("#open-dates").press("Enter")
    page.keyboard.type("11212024")
    page.locator("[name=toDay]").press_sequentially("11222024")
    page.keyboard.press("Enter")
    expect(page.locator("#scope")).to_contain_text("from Nov 21, 2024, 12:00 AM to Nov 23, 2024, 12:00 AM")

    reading = json.loads(dict(STORY.messages(range(BAD - 12 * 24, BAD - 12 * 24 + 1)))["sensors/jfk"])
    expected = {
        "time-chart": f"Nov 21, 2024, 12:00 AM: observed {reading['temperature']:g} °C, ridge ",
        "horizon-chart": re.compile(r"MAE 1h ahead: .*ridge \d\.\d\d \(.* seasonal\)"),
        "day-chart": re.compile(r"Nov 7, 2024: ridge MAE \d\.\d\d °C, skill"),
        "hour-chart": re.compile(r"Bias .* at 00:00: 1h ahead"),
    }
    for chart, words in expected.items():
        expect(page.locator("main")).not_to_contain_text("Calculating")
        page.locator(f"#{chart}").press("Home")
        expect(page.locator(f"#{chart}-values")).to_contain_text(words)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#hour-chart-values")).to_contain_text("at 01:00")


def test_days_and_hours_are_those_of_the_readers_zone(url, visit, errors):
    page = visit(url + "#model=ridge&window=all", timezone_id=ZONE)
    expect(page.locator("#day-chart .js-line")).to_have_count(4)
    days = traces(page, "day-chart")[0]
    whole_days = zip(days["x"][1:], days["y"][1:], strict=True)
    assert all(y == pytest.approx(mae(errors, x[:10], x[:10]), rel=1e-5) for x, y in whole_days)
    bias = traces(page, "hour-chart")[0]["z"]
    for hour, horizon in ((3, 1), (15, 12)):
        own = [error for time, number, error in errors if (time.hour, number) == (hour, horizon)]
        assert bias[horizon - 1][hour] == pytest.approx(np.mean(own), rel=1e-5)


def test_a_rollback_is_a_deployment_and_the_episodes_are_listed(url, visit):
    page = visit(url + "#model=ridge&window=30d", timezone_id="UTC", locale="en-US")
    expect(page.locator(".model.chosen")).to_contain_text(
        "Version 1.0 followed 1.1 on Dec 5, 2024, 12:00 PM, as a rollback"
    )
    for chart in ("time-chart", "day-chart"):
        expect(page.locator(f"#{chart} .annotation", has_text=re.compile(r"^1\.\d$"))).to_have_text(
            ["1.1", "1.0"]
        )
    expect(page.locator("#day-legend")).to_contain_text("degraded")
    expect(page.locator("#versions tbody th")).to_have_text(["1.0 rollback", "1.1", "1.0"])
    changes = page.locator("#versions tbody tr > :nth-child(3)").all_inner_texts()
    assert [change[0] for change in changes] == ["\N{MINUS SIGN}", "+", "\N{EN DASH}"]

    episode = (
        page.locator("#episodes li", has_text="ridge, temperature at jfk").filter(has_text="from Dec 3").last
    )
    expect(episode).to_contain_text("after version 1.1 was deployed")
    episode.get_by_role("link").click()
    expect(page.locator("#time-note")).to_contain_text("Degraded from Dec 3, 2024")
    expect(page.locator("#time-chart")).to_be_in_viewport()
    expect(page.locator("#episodes h2")).to_have_text("Episodes at jfk in this period")
    expect(page.locator("#episodes li").first).to_contain_text("at jfk")
    expect(page.locator("#episodes li", has_not_text="at jfk")).to_have_count(0)

    page.locator(".model", has_text="champion").click()
    expect(page.locator(".model.chosen h2")).to_have_text("seasonal")
    expect(page.locator("#versions h2")).to_have_text("Versions of ridge")


def test_an_excluded_span_is_marked_with_its_note_where_it_applies(url, visit):
    page = visit(url + "#sensor=jfk&variable=humidity&window=30d", timezone_id="UTC", locale="en-US")
    for chart in ("time-chart", "day-chart"):
        expect(page.locator(f"#{chart} .annotation", has_text="probe")).to_have_text("<b>wet</b> probe")
    note = "Excluded from Nov 29, 2024, 8:00 AM to Nov 30, 2024, 12:00 AM: <b>wet</b> probe."
    expect(page.locator("#time-note")).to_contain_text(note)
    page.select_option("#sensor", "newark")
    expect(page.locator("#time-legend")).to_contain_text("newark")
    expect(page.locator("#time-legend")).not_to_contain_text("excluded")


def test_labels_never_overlap_and_daily_deployments_do_not_hide_the_chart(url, visit):
    page = visit(url + "#model=ridge&window=all", **PHONE)
    expect(page.locator("#day-chart .js-line")).to_have_count(4)

    def with_many_versions(route):
        overview = route.fetch().json()
        times = range(overview["first"], overview["now"], DAY)
        overview["models"][0]["versions"] = [{"name": f"build-{n}", "since": t} for n, t in enumerate(times)]
        route.fulfill(json=overview)

    page.route("**/page/overview?*", with_many_versions)
    labels = page.locator("#day-chart .annotation", has_text="build")
    expect(labels.last).to_contain_text("build-32")
    boxes = labels.evaluate_all("all => all.map(one => one.getBoundingClientRect())")
    assert len(boxes) > 1 and all(one["right"] <= later["left"] for one, later in pairwise(boxes))
    shapes = page.evaluate("document.getElementById('day-chart').layout.shapes")
    assert min(shape["y0"] for shape in shapes if shape.get("type") == "line") > 0.9
    page.unroute_all(behavior="ignoreErrors")


def test_a_short_period_is_not_taken_for_proof_that_two_models_are_alike(url, visit):
    page = visit(url + "#model=ridge&from=2024-11-29T00:00Z&to=2024-11-29T06:00Z")
    expect(page.locator(".model.chosen")).to_contain_text("from seasonal in so short a period: MAE")
    expect(page.locator("#scope")).to_contain_text("The states are those of the present")


def test_the_events_are_those_of_the_api(url, visit):
    page = visit(url + "#from=2024-11-28T00:00Z&to=2024-12-04T00:00Z")
    with urlopen(f"{url}api/scores?from=2024-11-28&to=2024-12-04&scope=fleet&model=ridge") as answer:
        heat = json.load(answer)["scores"][0]["events"]["heat"]
    figures = [str(heat[key]) for key in ("hits", "misses", "false_alarms")] + [f"{heat['hit_rate']:.1%}"]
    assert heat["hits"] and heat["misses"]
    expect(page.locator("#events tr", has_text="ridge").locator("td")).to_contain_text(figures)


def test_the_verdicts_are_written_out_and_lie_under_their_horizons(url, visit):
    page = visit(url + "#model=ridge&from=2024-12-03T12:00Z&to=2024-12-05T12:00Z")
    expect(page.locator("#verdicts")).to_contain_text(re.compile(r"worse at 1h\S\d+h \(MAE \d"))
    expect(page.locator("#verdicts")).to_contain_text(
        re.compile(r"no clear difference at \d+h\S12h \(MAE \d")
    )
    last_worse = int(re.search(r"worse at 1h\S(\d+)h", page.inner_text("#verdicts"))[1])
    strip = page.locator("#horizon-chart .shapelayer path").first.bounding_box()
    points = [
        point.bounding_box() for point in page.locator("#horizon-chart .trace").last.locator(".point").all()
    ]
    above = [strip["x"] < point["x"] < strip["x"] + strip["width"] for point in points]
    assert above == [horizon <= last_worse for horizon in range(1, 13)]


def test_small_scores_keep_their_digits_and_missing_ones_say_what_they_need(url, visit):
    page = visit(url + "#model=seasonal&sensor=jfk&window=30d")
    expect(page.locator("#scores-note")).to_contain_text("AIC and BIC need the model's parameters")
    values = [["rrmse", 0.0123], ["rrmse", 0.0087], ["mae", 0.004], ["bias", -0.001], ["r2", -1e-12]]
    script = "values => import('page/format.js').then(({ score }) => values.map(one => score(...one)))"
    assert page.evaluate(script, values) == ["0.0123", "0.0087", "0.0040", "0.00", "0.00"]


def test_paper_has_every_row_column_and_colour(url, visit):
    page = visit(url + "#sensor=jfk", color_scheme="dark")
    expect(page.locator("#day-chart .js-line")).to_have_count(4)
    traces(page, "hour-chart")
    on_screen = set(page.locator("#score-table thead th").all_inner_texts())
    # Measured at the moment of printing, which leaves no time for a later redraw.
    page.evaluate("""addEventListener("beforeprint", () => {
        const all = (selector) => [...document.querySelectorAll(selector)];
        const edge = document.body.getBoundingClientRect().right;
        window.printed = {
            width: document.body.offsetWidth,
            tooWide: all("table, .main-svg").filter((one) => one.getBoundingClientRect().right > edge).length,
            clipped: all(".scroll").filter((one) => one.scrollHeight > one.clientHeight).length,
            headings: all("#score-table thead th").map((one) => one.textContent),
            keys: all(".key").map((one) => getComputedStyle(one).printColorAdjust),
            line: all("#time-chart .js-line")[0].style.stroke,
        };
    })""")
    assert page.pdf(format="A4").startswith(b"%PDF")
    printed = page.evaluate("printed")
    assert printed["width"] <= (210 - 2 * 14) / 25.4 * 96
    assert (printed["tooWide"], printed["clipped"], set(printed["keys"])) == (0, 0, {"exact"})
    assert set(printed["headings"]) == on_screen and printed["line"] == "rgb(27, 34, 48)"
    expect(page.locator("#score-table table")).to_have_count(1)


def test_a_chart_library_that_fails_to_load_is_told_and_tried_again(url, browser):
    page = browser.new_page()
    page.route("**/plotly-*", lambda route: route.abort())
    page.goto(url)
    expect(page.locator("#contact")).to_have_text("No charts")
    note = page.evaluate("getComputedStyle(document.getElementById('time-chart'), '::before').content")
    assert "did not load" in note
    page.unroute("**/plotly-*")
    expect(page.locator("#time-chart .js-line")).to_have_count(2)
    expect(page.locator("#contact")).to_contain_text("Live")
    page.close()
