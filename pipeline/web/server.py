"""A read-only HTTP server on its own thread, bounded in connections, requests and unsent bytes."""

import asyncio
import base64
import binascii
import gzip
import hmac
import logging
import socket
import ssl
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler

from pipeline.core.errors import InputError, MonitorError
from pipeline.core.threads import in_background
from pipeline.service.engine_thread import NotReadyError
from pipeline.service.monitor import Monitor
from pipeline.settings import Http
from pipeline.web.hosts import REFUSAL, HostCheck
from pipeline.web.replies import BadRequestError, Query, Reply, Route
from pipeline.web.routes import Routes

_AT_A_TIME, _MOST_WAITING = 2, 32
"""In each lane: the requests that are worked on at once, and the most that it holds, counting those."""
_MOST_CONNECTIONS = 128
_MOST_UNSENT_BYTES = 128 << 20
_IDLE_SECONDS = 20
_SEND_SECONDS = 60
_WORTH_COMPRESSING = 2048


def start_server(monitor: Monitor) -> str:
    """Listen, serve until the process ends, and return the URL."""
    http = monitor.settings.http
    context = _tls_context(http)
    try:
        sockets = bind_sockets(http.port, http.host)
    except OSError as error:
        raise MonitorError(
            f"cannot listen on {http.listen}: {error.strerror}; choose another --listen"
        ) from None
    # Tornado logs each malformed request, which would let anyone fill the log.
    logging.getLogger("tornado.general").setLevel(logging.CRITICAL)
    hosts = HostCheck(http, [bound.getsockname()[0] for bound in sockets])
    serving = _serve(_Site(Routes(monitor), hosts, http.token), sockets, context)
    threading.Thread(target=asyncio.run, args=(serving,), name="http", daemon=True).start()
    return (
        f"{'https' if context else 'http'}://{http.listen.rpartition(':')[0]}:{sockets[0].getsockname()[1]}"
    )


async def _serve(site: "_Site", sockets: list[socket.socket], context: ssl.SSLContext | None) -> None:
    application = Application([(r".*", _Handler, {"site": site})], log_function=lambda _: None)
    limits = {"idle_connection_timeout": _IDLE_SECONDS, "body_timeout": _IDLE_SECONDS, "max_body_size": 4096}
    _Server(application, ssl_options=context, max_buffer_size=1 << 18, **limits).add_sockets(sockets)
    await asyncio.Event().wait()


class _Server(HTTPServer):
    """At the limit, the oldest connection is closed, so that idle ones cannot lock others out."""

    _streams: tuple[IOStream, ...] = ()

    def handle_stream(self, stream: IOStream, address: Any) -> None:
        self._streams = (*(other for other in self._streams if not other.closed()), stream)
        if len(self._streams) > _MOST_CONNECTIONS:
            self._streams[0].close()
        super().handle_stream(stream, address)


class _Lane:
    """A few requests are worked on at a time, which bounds the memory in half-built answers."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_AT_A_TIME)
        self._waiting = 0

    async def answer(self, route: Route, query: Query, compress: bool) -> Reply:
        if self._waiting >= _MOST_WAITING:
            return Reply.json({"error": "too many requests are waiting; try again"}, 503)
        self._waiting += 1
        try:
            async with self._places:
                reply = await route(query)
                return await _compressed(reply) if compress else reply
        except BadRequestError as error:
            return Reply.json({"error": str(error)}, 400)
        except NotReadyError:
            return Reply.json({"error": "not ready; see /readyz"}, 503)
        finally:
            self._waiting -= 1


async def _compressed(reply: Reply) -> Reply:
    if len(reply.body) < _WORTH_COMPRESSING:
        return reply
    body = await asyncio.wrap_future(in_background(partial(gzip.compress, reply.body, compresslevel=1)))
    return replace(reply, body=body, is_compressed=True)


class _Site:
    """What all requests share."""

    def __init__(self, routes: Routes, hosts: HostCheck, token: str | None) -> None:
        self.probes, self.hosts, self.token = routes.probes, hosts, token
        self.answers: dict[str, Callable[[Query, bool], Coroutine[Any, Any, Reply]]] = {}
        for paths in routes.lanes:
            lane = _Lane()
            self.answers |= {path: partial(lane.answer, route) for path, route in paths.items()}
        self.unsent: dict[IOStream, int] = {}


class _Handler(RequestHandler):
    def initialize(self, site: _Site) -> None:
        self._site = site
        self._answering: asyncio.Task[Reply] | None = None

    def on_connection_close(self) -> None:
        """Cancelling frees the request's place in its lane, and drops its job from the engine's queue."""
        if self._answering:
            self._answering.cancel()

    def compute_etag(self) -> None:
        return None

    async def get(self) -> None:
        request = self.request
        query = Query({name: self.get_query_arguments(name, strip=False) for name in request.query_arguments})
        if not self._site.hosts.allows(request.host_name):
            reply = Reply(f"{REFUSAL}\n".encode(), status=403)
        elif probe := self._site.probes.get(request.path):
            reply = probe()
        elif not self._is_authorised():
            self.set_header("WWW-Authenticate", 'Basic realm="forecast-monitor"')
            reply = Reply(b"send the token as a bearer token, or as the password\n", status=401)
        elif answer := self._site.answers.get(request.path):
            accepts_gzip = "gzip" in request.headers.get("Accept-Encoding", "")
            self._answering = asyncio.create_task(answer(query, accepts_gzip))
            try:
                reply = await self._answering
            except asyncio.CancelledError:
                return
            finally:
                self._answering = None
        else:
            reply = Reply(b"not found; try /, /metrics or /api/scores\n", status=404)
        self.set_status(reply.status)
        headers = {"Content-Type": reply.content_type, "Cache-Control": reply.cache_control}
        headers |= {"X-Content-Type-Options": "nosniff", "Vary": "Accept-Encoding"}
        for name, value in (headers | ({"Content-Encoding": "gzip"} if reply.is_compressed else {})).items():
            self.set_header(name, value)
        await self._send(reply.body)

    head = get

    async def _send(self, body: bytes) -> None:
        """Clients that do not read are cut off, oldest first, before their answers fill the memory."""
        stream, unsent = self.request.connection.stream, self._site.unsent  # type: ignore[union-attr]
        while unsent and sum(unsent.values()) + len(body) > _MOST_UNSENT_BYTES and len(body) > 1 << 16:
            oldest = next(iter(unsent))
            del unsent[oldest]
            oldest.close()
        unsent[stream] = len(body)
        try:
            await asyncio.wait_for(self.finish(body), _SEND_SECONDS)
        except (TimeoutError, OSError):
            stream.close()
        finally:
            unsent.pop(stream, None)

    def _is_authorised(self) -> bool:
        token = self._site.token
        if token is None:
            return True
        scheme, _, text = self.request.headers.get("Authorization", "").partition(" ")
        given = text.strip().encode("latin-1", "replace")
        if scheme.lower() == "basic":  # which is how a browser can ask for it
            with suppress(binascii.Error):
                given = base64.b64decode(given).partition(b":")[2]
        return hmac.compare_digest(given, token.encode())


def _tls_context(http: Http) -> ssl.SSLContext | None:
    if http.tls.cert_file is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(http.tls.cert_file, http.tls.key_file, password="")
    except OSError as error:
        raise InputError(f"http.tls: give PEM files and a key without a passphrase ({error})") from None
    return context
