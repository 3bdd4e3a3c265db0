"""A read-only HTTP server on its own thread, bounded in connections, requests, workers and unsent bytes."""

import asyncio
import base64
import binascii
import gzip
import hmac
import logging
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler

from pipeline.core.errors import InputError, MonitorError
from pipeline.core.threads import in_background
from pipeline.service.monitor import Monitor, NotReadyError
from pipeline.settings import Http
from pipeline.web.replies import BadRequestError, Query, Reply
from pipeline.web.routes import Route, Routes

_WORKERS = 2
_MOST_WAITING = 32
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
    # A stranger's malformed request is no news, and must not be able to fill the log.
    logging.getLogger("tornado.general").setLevel(logging.CRITICAL)
    serving = _serve(Routes(monitor), http, sockets, context)
    threading.Thread(target=asyncio.run, args=(serving,), name="http", daemon=True).start()
    return (
        f"{'https' if context else 'http'}://{http.listen.rpartition(':')[0]}:{sockets[0].getsockname()[1]}"
    )


async def _serve(
    routes: Routes, http: Http, sockets: list[socket.socket], context: ssl.SSLContext | None
) -> None:
    shared: dict[str, Any] = {"routes": routes, "token": http.token, "workers": _Workers(), "unsent": {}}
    application = Application([(r".*", _Handler, shared)], log_function=lambda _: None)
    limits = {"idle_connection_timeout": _IDLE_SECONDS, "body_timeout": _IDLE_SECONDS, "max_body_size": 4096}
    _Server(application, ssl_options=context, max_buffer_size=1 << 18, **limits).add_sockets(sockets)
    await asyncio.Event().wait()


class _Server(HTTPServer):
    """At the limit, the oldest connection makes room, so that idle ones cannot lock others out."""

    _streams: tuple[IOStream, ...] = ()

    def handle_stream(self, stream: IOStream, address: Any) -> None:
        self._streams = (*(other for other in self._streams if not other.closed()), stream)
        if len(self._streams) > _MOST_CONNECTIONS:
            self._streams[0].close()
        super().handle_stream(stream, address)


class _Workers:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_WORKERS)
        self._waiting = 0

    async def answer(self, route: Route, query: Query, compress: bool) -> tuple[Reply, bool]:
        if self._waiting >= _MOST_WAITING:
            return Reply.json({"error": "too many requests are waiting; try again"}, 503), False
        self._waiting += 1
        try:
            async with self._turns:
                return await asyncio.wrap_future(in_background(_answer, route, query, compress))
        finally:
            self._waiting -= 1


def _answer(route: Route, query: Query, compress: bool) -> tuple[Reply, bool]:
    try:
        reply = route(query)
    except BadRequestError as error:
        reply = Reply.json({"error": str(error)}, 400)
    except NotReadyError:
        reply = Reply.json({"error": "not ready; see /readyz"}, 503)
    if compress and len(reply.body) > _WORTH_COMPRESSING:
        return replace(reply, body=gzip.compress(reply.body, compresslevel=1)), True
    return reply, False


class _Handler(RequestHandler):
    def initialize(
        self, routes: Routes, token: str | None, workers: _Workers, unsent: dict[Any, int]
    ) -> None:
        self._routes, self._token, self._workers, self._unsent = routes, token, workers, unsent

    def compute_etag(self) -> None:
        return None

    async def get(self) -> None:
        request, compressed = self.request, False
        query = Query({name: self.get_query_arguments(name, strip=False) for name in request.query_arguments})
        if probe := self._routes.probes.get(request.path):
            reply = probe(query)
        elif not self._is_authorised():
            self.set_header("WWW-Authenticate", 'Basic realm="forecast-monitor"')
            reply = Reply(b"send the token as a bearer token, or as the password\n", status=401)
        elif route := self._routes.pages.get(request.path):
            accepts_gzip = "gzip" in request.headers.get("Accept-Encoding", "")
            reply, compressed = await self._workers.answer(route, query, accepts_gzip)
        else:
            reply = Reply(b"not found; try /, /metrics or /api/scores\n", status=404)
        self.set_status(reply.status)
        headers = {"Content-Type": reply.content_type, "Cache-Control": reply.cache_control}
        headers |= {"X-Content-Type-Options": "nosniff", "Vary": "Accept-Encoding"}
        for name, value in (headers | ({"Content-Encoding": "gzip"} if compressed else {})).items():
            self.set_header(name, value)
        await self._send(reply.body)

    head = get

    async def _send(self, body: bytes) -> None:
        """Clients that do not read are cut off, oldest first, before their answers fill the memory."""
        stream, unsent = self.request.connection.stream, self._unsent  # type: ignore[union-attr]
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
        if self._token is None:
            return True
        scheme, _, text = self.request.headers.get("Authorization", "").partition(" ")
        given = text.strip().encode("latin-1", "replace")
        if scheme.lower() == "basic":  # which is how a browser can ask for it
            with suppress(binascii.Error):
                given = base64.b64decode(given).partition(b":")[2]
        return hmac.compare_digest(given, self._token.encode())


def _tls_context(http: Http) -> ssl.SSLContext | None:
    if http.tls.cert_file is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(http.tls.cert_file, http.tls.key_file, password="")
    except OSError as error:
        raise InputError(f"http.tls: give PEM files and a key without a passphrase ({error})") from None
    return context
