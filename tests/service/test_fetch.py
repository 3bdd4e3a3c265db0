import gzip
import json
import logging
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.core.clock import HOUR, Duration, wall_time
from pipeline.service import fetch
from pipeline.service.fetch import Fetcher
from pipeline.settings import parse_settings
from tests.support.machine import free_port, wait_for


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((time.monotonic(), self.path, self.headers))
        code, headers, body = server.answers[min(len(server.requests), len(server.answers)) - 1]
        self.send_response_only(code)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        try:
            while body is None:  # a byte at a time, for ever
                self.wfile.write(b" ")
                time.sleep(0.02)
            self.wfile.write(body)
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}/SECRET/f?key=SECRET"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def start(server, tmp_path, caplog):
    """Starts a fetcher, with what it delivers in `.delivered`. None may let the key out."""
    caplog.set_level(logging.DEBUG)
    fetchers = []

    def start_fetcher(*answers, every="50ms", **source):
        server.answers = answers
        source = {"format": "open-meteo", "sensor": "garden", "url": server.url} | source
        settings = parse_settings(
            {"forecasts": [source], "data_dir": tmp_path, "limits": {"payload_bytes": 9000}}
        )
        settings.forecasts[0].every = Duration(every)
        delivered = []
        fetchers.append(fetcher := Fetcher(settings, lambda *message: delivered.append(message)))
        fetcher.delivered, (fetcher.status,) = delivered, fetcher.statuses
        fetcher.start()
        return fetcher

    yield start_fetcher
    for fetcher in fetchers:
        fetcher.stop()
    notes = [file.read_text() for file in tmp_path.glob("fetched/*.json")]
    told = [record.getMessage() for record in caplog.get_records("call")]
    assert "SECRET" not in repr([told, notes, [(x.delivered, x.statuses) for x in fetchers]])


TIMES = [wall_time() // 1000 + hours * 3600 for hours in (-1, 1, 2)]


def document(first=1, took=0.1):
    return json.dumps(
        {"generationtime_ms": took, "hourly": {"time": TIMES, "temperature_2m": [0, first, 2]}}
    ).encode()


def temperatures(fetcher):
    return [fact.values["temperature"] for _, decoded in fetcher.delivered for fact in decoded.facts]


def test_only_a_changed_forecast_is_delivered_again(server, start):
    tagged = {"ETag": '"a"', "Content-Encoding": "gzip"}
    answers = (200, {}, document()), (200, tagged, gzip.compress(document(took=0.2))), (304, {}, b"")
    fetcher = start(*answers, (203, {}, document(5)))
    wait_for(lambda: len(server.requests) > 5)
    assert temperatures(fetcher) == [[1, 2], [5, 2]]
    label, decoded = fetcher.delivered[0]
    assert (label, decoded.facts[0].model, decoded.facts[0].sensor) == (
        "forecasts[0] 127.0.0.1",
        "open-meteo",
        "garden",
    )
    assert [headers["If-None-Match"] for _, _, headers in server.requests[:5]] == [
        None,
        None,
        '"a"',
        '"a"',
        None,
    ]
    assert server.requests[0][1] == "/SECRET/f?key=SECRET"
    assert server.requests[0][2]["User-Agent"].startswith("forecast-monitor/")
    assert fetcher.status.failures == 0


def test_a_restart_neither_fetches_early_nor_repeats_a_forecast(server, start, tmp_path, monkeypatch):
    first = start((200, {}, document()), every="1h")
    wait_for(lambda: any('"wait":3600000' in x.read_text() for x in tmp_path.glob("fetched/*.json")))
    first.stop()
    early = start((200, {}, document()), every="1h")
    time.sleep(0.3)
    assert (len(server.requests), early.status.last_success) == (1, first.status.last_success)
    early.stop()
    monkeypatch.setattr(fetch, "wall_time", lambda: wall_time() + HOUR)
    due = start((200, {}, document()), every="1h")
    wait_for(lambda: due.status.last_success > first.status.last_success)
    assert (len(server.requests), due.delivered) == (2, [])


def test_it_does_not_ask_again_before_the_answer_expires(server, start):
    fresh = {"Date": "Sat, 02 Jan 2010 10:00:00 GMT", "Expires": "Sat, 02 Jan 2010 10:00:01 GMT"}
    start((200, {"Expires": "0"}, document()), (200, fresh, document()), (304, fresh, b""))
    wait_for(lambda: len(server.requests) > 3)
    _, second, third, fourth = (request[0] for request in server.requests[:4])
    assert min(third - second, fourth - third) >= 1


def test_a_deprecated_product_is_read_and_logged_once(server, start, caplog):
    fetcher = start((203, {}, document()))
    wait_for(lambda: len(server.requests) > 2)
    assert (temperatures(fetcher), caplog.text.count("answered 203")) == ([[1, 2]], 1)


@pytest.mark.parametrize(("code", "cause"), [(403, "four decimals"), (429, "generic User-Agent")])
def test_met_norways_refusals_name_their_cause(start, code, cause):
    fetcher = start((code, {}, b""), format="met-norway", every="1h")
    assert cause in wait_for(lambda: fetcher.status.problem)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("open-meteo", {"error": True, "reason": "bad request ?key=SECRET"}),
        ("openweathermap", {"message": "it's not valid: appid=SECRET"}),
        ("native", "no such key: SECRET"),
    ],
)
def test_an_error_that_quotes_the_request_keeps_the_key_in(start, name, body):
    fetcher = start((200, {}, json.dumps(body).encode()), format=name, every="1h")
    assert wait_for(lambda: fetcher.status.problem) == "no forecast in the answer (malformed)"
    assert "SECRET" not in repr(fetcher.delivered[0])


def test_failures_back_off_and_then_recover(server, start, caplog):
    failure = 500, {}, b"SECRET"
    fetcher = start(failure, failure, failure, (429, {"Retry-After": "1"}, b""), (200, {}, document()))
    wait_for(lambda: fetcher.status.last_success)
    waits = [message.rpartition(" ")[2] for message in caplog.messages if "cannot fetch" in message]
    assert waits == ["50ms", "100ms", "200ms", "1s"]
    assert server.requests[4][0] - server.requests[3][0] >= 1
    assert (fetcher.status.failures, fetcher.status.problem, temperatures(fetcher)) == (4, "", [[1, 2]])


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ((401, {}, b""), "HTTP 401; check the key"),
        ((200, {}, b"<html>SECRET"), "no forecast in the answer (malformed)"),
        ((200, {}, b" " * 9001), "over 9000 bytes"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 5_000_000)), "over 9000 bytes"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "compressed in a way"),
        ((302, {"Location": "/SECRET"}, b""), "too many redirects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_a_failure_with_a_cause(start, answer, problem):
    fetcher = start(answer, every="1h")
    wait_for(lambda: fetcher.status.failures)
    assert problem in fetcher.status.problem
    assert (temperatures(fetcher), fetcher.status.last_success) == ([], None)


def test_an_endless_answer_times_out(start, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 0.5)
    fetcher = start((200, {}, None), every="1h")
    assert wait_for(lambda: fetcher.status.problem) == "no complete answer in 0.5 s"


def test_a_server_that_is_down(start):
    fetcher = start(url=f"http://user:SECRET@127.0.0.1:{free_port()}/SECRET", every="1h")
    assert wait_for(lambda: fetcher.status.problem) == "Connection refused"


def test_headers_follow_a_redirect_only_on_their_own_server(server, start):
    elsewhere = f"http://127.0.0.1:{free_port()}/"
    answers = (301, {"Location": "/moved"}, b""), (302, {"Location": elsewhere}, b"")
    fetcher = start(*answers, headers={"X-Key": "SECRET"}, every="1h")
    assert "must not get the headers" in wait_for(lambda: fetcher.status.problem)
    assert [headers["X-Key"] for _, _, headers in server.requests] == ["SECRET"] * 2


def test_openweathermap_has_its_unit_in_the_url(server, start):
    body = json.dumps({"list": [{"dt": TIMES[2], "main": {"temp": 41}}]}).encode()
    fetcher = start((200, {}, body), format="openweathermap", url=f"{server.url}&units=imperial")
    assert wait_for(lambda: temperatures(fetcher)) == [[5]]


def test_certificates_are_verified(server, start, tmp_path, monkeypatch):
    authority = pytest.importorskip("trustme").CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    accept = server.get_request

    def accept_with_tls():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    server.get_request, url = accept_with_tls, server.url.replace("http:", "https:")
    stranger = start((200, {}, document()), url=url, every="1h")
    assert "certificate verify failed" in wait_for(lambda: stranger.status.problem)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    trusting = start((200, {}, document()), url=url, every="2h")
    assert wait_for(lambda: temperatures(trusting)) == [[1, 2]]
