"""Finding a sensor and opening it, in Chromium."""

from playwright.sync_api import expect

from pipeline.core.clock import MINUTE, wall_time
from pipeline.core.facts import Forecast, Reading
from tests.support.page import PHONE, address, send


def pair(sensor, error, model="lstm"):
    """A forecast, and the reading that scores it."""
    issued = (wall_time() // MINUTE - 6) * MINUTE
    return [
        Forecast(model, sensor, issued, {"temperature": [20 + error]}, 5 * MINUTE),
        Reading(sensor, issued + 5 * MINUTE, {"temperature": 20}),
    ]


def rooms(numbers):
    return [fact for number in numbers for fact in pair(f"room-{number}", number / 100)]


def test_a_thousand_sensors_keep_their_sort_and_search_through_an_update(service, broker, visit):
    send(service.start(), broker, rooms(range(1000)))
    page = visit(service.url + "/")
    names = page.locator("#sensor-table tbody th")
    expect(page.locator("#sensor-count")).to_have_text("1\N{EN DASH}15 of 1,000")
    expect(names.first).to_have_text("room-999")
    page.click("#next")
    expect(names.first).to_have_text("room-984")
    page.click("[data-sort=mae]")
    page.click("[data-sort=mae]")
    page.fill("#search", "ROOM-100")
    expect(names).to_have_text(["room-100"])
    send(service, broker, rooms([1005, 1001]))
    expect(names).to_have_text(["room-100", "room-1001", "room-1005"])
    expect(page.locator("#search")).to_be_focused()


def test_the_focus_stays_with_its_sensor_and_choosing_it_always_shows_its_chart(service, broker, visit):
    send(service.start(), broker, rooms(range(3)))
    page = visit(service.url + "/")
    link = page.locator("#sensor-table a", has_text="room-2")
    link.focus()
    # First it moves down a row, and then off the first page.
    for worse, first in (([30], "room-30"), (range(31, 50), "room-49")):
        send(service, broker, rooms(worse))
        expect(page.locator("#sensor-table tbody th").first).to_have_text(first)
        expect(link).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#time-chart")).to_be_focused()
    assert address(page)["sensor"] == "room-2"

    page.fill("#search", "room-2")
    page.set_viewport_size({"width": 1280, "height": 500})
    link.scroll_into_view_if_needed()
    expect(page.locator("#time-chart")).not_to_be_in_viewport()
    link.click()
    expect(page.locator("#time-chart")).to_be_in_viewport()


def test_the_search_finds_every_sensor_and_long_names_stay_apart_on_a_phone(service, broker, visit):
    long_names = [f"building-7-second-floor-east-wing-meeting-room-{end}" for end in "ab"]
    facts = [*pair("Café", 1), *pair("cafeteria", 1, "prophet"), *pair("cafe-roof", 0)[1:]]
    send(service.start(), broker, facts + [fact for name in long_names for fact in pair(name, 2)])
    page = visit(service.url + "/#model=lstm", **PHONE)
    cells = page.locator("#sensor-table tbody th")
    expect(cells).to_have_text([*long_names, "Café"])
    assert not cells.evaluate_all("all => all.some(cell => cell.scrollWidth > cell.clientWidth)")
    options = page.locator("#sensor option", has_text="building").all_inner_texts()
    assert [option[-6:] for option in options] == ["room-a", "room-b"] and len(options[0]) <= 30

    page.fill("#search", "cafe")
    expect(cells).to_have_text(["Café", "cafe-roof", "cafeteria"])
    expect(page.locator("#sensor-table td.words")).to_contain_text(
        ["OK", "Readings only", "Forecast by prophet"]
    )
    page.tap("#sensor-table a:text('cafeteria')")
    expect(page.locator(".model.chosen h2")).to_have_text("prophet")
    page.tap("#sensor-table a:text('cafe-roof')")
    expect(page.locator("#time-legend")).to_contain_text("observed at cafe-roof")
    expect(page.locator("#time-chart .point")).to_have_count(1)
