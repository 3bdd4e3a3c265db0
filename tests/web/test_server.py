"""The HTTP server of a real process: who may ask what, and what its clients cannot do to it."""

import base64
import gzip
import http.client
import socket
import ssl
import threading
from contextlib import closing, suppress

import psutil
import trustme

from pipeline.settings import parse_settings
from tests.support.faults import flood, rigged
from tests.support.service import message
from tests.support.weather import history


def ask(service, path, method="GET", body=None, context=None, **headers):
    kind = http.client.HTTPSConnection if context else http.client.HTTPConnection
    with closing(
        kind("127.0.0.1", service.port, timeout=60, **({"context": context} if context else {}))
    ) as link:
        link.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = link.getresponse()
        return response.status, response.read()


def connect(service, request=b""):
    link = socket.socket()
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.settimeout(60)
    link.connect(("127.0.0.1", service.port))
    link.sendall(request)
    return link


def test_it_only_reads_and_strangers_cannot_fill_the_log(service):
    assert parse_settings({}).http.host == "127.0.0.1"
    service.start()
    logged = service.log.read_text()
    for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE"):
        assert ask(service, "/api/scores", method, b"{}")[0] == 405
    assert ask(service, "/metrics", "HEAD") == (200, b"")
    assert gzip.decompress(ask(service, "/metrics", Accept_Encoding="gzip")[1]).startswith(b"# HELP")
    statuses = {"/../monitor.db": 404, "/api/scores?sensor=%ff": 400, "/api/scores?limit=-1": 400}
    assert {path: ask(service, path)[0] for path in statuses} == statuses
    start = b"GET / HTTP/1.1\r\nHost: localhost\r\n"
    for junk in (
        b"\x16\3\1\r\n\r\n",
        start + b"X: " + b"x" * 70_000,
        start + b"Content-Length: 99999\r\n\r\n",
    ):
        with suppress(ConnectionError), connect(service, junk) as link:
            assert b" 200 " not in link.recv(100)
    assert service.get("/readyz")[0] == 200
    assert service.log.read_text() == logged


def test_a_foreign_host_name_is_refused_until_the_remedy_is_followed(service):
    def statuses(*names):
        return {ask(service, path, Host=name)[0] for name in names for path in ("/", "/metrics", "/readyz")}

    foreign = "proxy.example:443", "localhost.example", "127.0.0.1.example", "monitor"
    service.start()
    assert statuses("localhost:8000", "LOCALHOST.", "a.localhost", "[::1]:19883", "127.0.0.1") == {200}
    assert statuses(*foreign) == {403}
    assert b"list it in http.hosts" in ask(service, "/", Host="proxy.example")[1]
    assert service.log.read_text().count("refused a request") == 1
    service.stop()
    service.configure(http={"hosts": ["Proxy.example"]})
    service.start()
    assert (statuses(foreign[0], "localhost"), statuses(*foreign[1:])) == ({200}, {403})


def test_tls_and_a_token(service, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.configure_trust(context)
    (tmp_path / "token").write_text("s3cret\n")
    service.configure(
        http={"token_file": str(tmp_path / "token"), "tls": {"cert_file": str(tmp_path / "server.pem")}}
    )
    service.start(ready=False)
    service.wait(lambda: ask(service, "/readyz", context=context)[0] == 200)

    basic = "Basic " + base64.b64encode(b"anyone:s3cret").decode()
    statuses = {"Bearer s3cret": 200, basic: 200} | dict.fromkeys(
        ["", "Bearer s3cre", "Basic =", "Bearer é"], 401
    )
    for path in ("/metrics", "/api/scores"):
        assert {
            text: ask(service, path, context=context, Authorization=text)[0] for text in statuses
        } == statuses
    assert [ask(service, path, context=context)[0] for path in ("/", "/nothing", "/healthz")] == [
        401,
        401,
        200,
    ]
    with suppress(ConnectionError), connect(service, b"GET /healthz HTTP/1.0\r\n\r\n") as plain:
        assert b"HTTP" not in plain.recv(100)
    assert "s3cret" not in service.log.read_text()
    assert "Traceback" not in service.log.read_text()


def test_slow_and_many_clients_do_not_starve_ingestion(broker, service, cleanup):
    service.start()
    facts, done, statuses = history(ticks=500), threading.Event(), set()
    for number in range(200):
        cleanup.enter_context(connect(service, b"GET /metrics HTTP/1.1\r\nHo"[: number % 30]))

    def hammer():
        while not done.is_set():
            with suppress(OSError, http.client.HTTPException):
                statuses.add(ask(service, "/api/scores")[0])

    clients = [threading.Thread(target=hammer) for _ in range(20)]
    cleanup.callback(done.set)
    for client in clients:
        client.start()
    flood(broker, map(message, facts))
    service.wait_for_messages(len(facts))
    assert service.get("/readyz")[0] == 200
    assert psutil.Process(service.process.pid).num_fds() < 160
    done.set()
    for client in clients:
        client.join()
    assert statuses == {200}
    service.assert_scores(facts)


ENDLESS_QUERIES = """
import sys, time
from pipeline.web import api

def endless(_):
    print("began", file=sys.stderr)
    try:
        while True:
            yield time.sleep(0.001)
    finally:
        print("dropped", file=sys.stderr)

api._Page.encoded = endless
"""


def test_queries_that_never_end_hold_up_no_scrape_and_are_dropped_with_their_clients(broker, service):
    service.start(program=rigged(ENDLESS_QUERIES))
    clients = [connect(service, b"GET /api/scores HTTP/1.1\r\nHost: localhost\r\n\r\n") for _ in range(40)]
    assert clients[-1].recv(12) == b"HTTP/1.1 503"
    flood(broker, map(message, facts := history(ticks=10)))
    service.wait_for_messages(len(facts))
    assert [service.get(path)[0] for path in ("/metrics", "/readyz", "/", "/page/service")] == [200] * 4
    assert service.log.read_text().count("began") == 2
    for client in reversed(clients):
        client.close()
    service.wait(lambda: service.get("/api/insights")[0] == 200)
    service.wait(lambda: (log := service.log.read_text()).count("dropped") == log.count("began"))
    assert "Traceback" not in service.log.read_text()


def test_answers_that_nobody_reads_do_not_fill_the_memory(service, cleanup):
    large = (
        "from pipeline.web import api\n"
        "async def scores(*_): return api.Reply(b'x' * (20 << 20))\n"
        "api.scores = scores"
    )
    service.start(program=rigged(large))
    process = psutil.Process(service.process.pid)
    before = process.memory_info().rss
    for _ in range(30):
        link = cleanup.enter_context(connect(service, b"GET /api/scores HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        assert link.recv(12) == b"HTTP/1.1 200"
    assert process.memory_info().rss - before < 400 << 20
    assert len(ask(service, "/api/scores")[1]) == 20 << 20
    assert "Traceback" not in service.log.read_text()
