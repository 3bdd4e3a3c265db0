"""Steps that the tests of the page share."""

from urllib.parse import parse_qsl

from tests.support.service import message

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def deliver(service, broker, messages):
    before, messages = service.metric("forecast_monitor_messages_total"), list(messages)
    broker.publish(messages)
    service.wait_for_messages(before + len(messages))


def send(service, broker, facts):
    deliver(service, broker, map(message, facts))


def address(page):
    return dict(parse_qsl(page.evaluate("location.hash")[1:]))


def traces(page, chart):
    page.wait_for_function("id => document.getElementById(id).data?.length", arg=chart)
    return page.evaluate("id => document.getElementById(id).data", chart)


def drag(page, chart, start, end):
    """Across a chart, between two shares of its width."""
    page.locator(f"#{chart} .js-line").first.wait_for()
    page.locator(f"#{chart}").scroll_into_view_if_needed()
    box = page.locator(f"#{chart}").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 60, steps=3)
    page.mouse.up()
