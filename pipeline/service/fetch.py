"""Fetches the forecast sources that have a `url`.

A document whose forecasts are unchanged is the same issue, and is not delivered again. What was last
fetched, and when, is saved in the data folder, so that this and `every` hold across restarts.
Nothing logged, saved or delivered holds more of a URL than its host: a key may be anywhere in the rest.
"""

import asyncio
import logging
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256
from importlib.metadata import version
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

import msgspec

from pipeline.core.clock import DAY, HOUR, SECOND, format_duration, wall_time
from pipeline.core.text import printable
from pipeline.decode import Decoded
from pipeline.decode.reader import SourceReader
from pipeline.settings import ForecastSource, Settings

if TYPE_CHECKING:
    import httpx

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30.0
"""For a whole fetch, from looking up the host to the last byte."""
FIRST_RETRY = 15 * SECOND
_MOST_REDIRECTS = 5
_REMEDIES = {
    400: "check the url's parameters",
    401: "check the key",
    403: "check the key, or put your address in headers.User-Agent",
    404: "check the url",
    429: "raise `every`",
}
_MET_NORWAY_REMEDIES = _REMEDIES | {
    403: "give lat and lon at most four decimals, and put your address in headers.User-Agent",
    429: "MET throttles a generic User-Agent, so put your address in headers.User-Agent; or raise `every`",
}
_QUOTATION = re.compile("['\"].*", re.DOTALL)


class FetchStatus(msgspec.Struct):
    label: str
    """Such as `forecasts[1] api.open-meteo.com`. No two are alike."""
    last_success: int | None = None
    """When the server last gave a usable forecast, changed or not."""
    failures: int = 0
    """Since this process started."""
    problem: str = ""
    """Why the last fetch failed; empty if it did not."""


class _FeedState(msgspec.Struct):
    """What outlasts a restart."""

    tried: int = 0
    wait: int = 0
    streak: int = 0
    """Failures in a row."""
    succeeded: int | None = None
    fingerprint: str = msgspec.field(default="", name="digest")
    validators: dict[str, str] = {}


class _FetchError(Exception):
    def __init__(self, problem: str, wait: int = 0) -> None:
        super().__init__(problem)
        self.wait = wait


class Fetcher:
    """`deliver` is called on the fetcher's thread. A forecast counts as fetched once that has returned."""

    def __init__(self, settings: Settings, deliver: Callable[[str, Decoded], None]) -> None:
        self._feeds = [
            _Feed(index, source, settings, deliver)
            for index, source in enumerate(settings.forecasts)
            if source.url
        ]
        self.statuses = [feed.status for feed in self._feeds]
        self._stopped = threading.Event()

    def start(self) -> None:
        for feed in self._feeds:
            threading.Thread(target=feed.run, args=(self._stopped,), name="fetch", daemon=True).start()

    def stop(self) -> None:
        """Returns at once. A fetch under way is not delivered."""
        self._stopped.set()


class _Feed:
    def __init__(
        self, index: int, source: ForecastSource, settings: Settings, deliver: Callable[[str, Decoded], None]
    ) -> None:
        self._url, self._every, self._deliver = str(source.url), int(source.every or HOUR), deliver
        self._headers = {name: str(value) for name, value in (source.headers or {}).items()}
        self._remedies = _MET_NORWAY_REMEDIES if source.format == "met-norway" else _REMEDIES
        self._fresh_for = 0
        """How long the server's last answer holds, by its `Expires`."""
        self._has_warned_of_203 = False
        self._largest = settings.limits.payload_bytes
        url = urlsplit(self._url)
        self._reader = SourceReader(source, settings, {})
        # OpenWeatherMap states its unit nowhere but in the request.
        self._route = self._reader.route_for("", {x: y for x, y in parse_qsl(url.query) if x == "units"})
        # Any change to the source makes it a new one, which is fetched at once.
        identity = sha256(msgspec.json.encode(source, enc_hook=str)).hexdigest()[:16]
        self._file = settings.data_dir / "fetched" / f"{identity}.json"
        try:
            self._state = msgspec.json.decode(self._file.read_bytes(), type=_FeedState)
        except (OSError, ValueError):
            self._state = _FeedState()
        self.status = FetchStatus(f"forecasts[{index}] {url.hostname}", self._state.succeeded)

    def run(self, stopped: threading.Event) -> None:
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every URL in full
        logging.getLogger("httpcore").setLevel(logging.WARNING)
        state, has_succeeded = self._state, False
        # Bounded by the whole wait, in case the clock has been set back.
        wait = min(state.wait, state.tried + state.wait - wall_time())
        while not stopped.wait(max(wait, 0) / SECOND):
            state.tried, state.wait, self._fresh_for = wall_time(), FIRST_RETRY, 0
            self._save()  # in case this very fetch ends the process
            try:
                self._fetch(stopped)
            except Exception as error:
                self._back_off(error)
            else:
                if state.streak or not has_succeeded:
                    again = format_duration(max(self._every, self._fresh_for))
                    log.info("fetched %s; again every %s", self.status.label, again)
                has_succeeded = True
                state.streak, state.wait, self.status.problem = 0, max(self._every, self._fresh_for), ""
                # From the answer, not the request, or a restart could ask before it expires.
                state.tried = state.succeeded = self.status.last_success = wall_time()
            if not stopped.is_set():
                self._save()
            wait = state.wait

    def _fetch(self, stopped: threading.Event) -> None:
        payload, validators = asyncio.run(self._download())
        if payload is None or stopped.is_set():
            return
        decoded, received = Decoded("forecast", [], []), wall_time()
        self._reader.read(self._route, payload, received, decoded)
        for drop in decoded.drops:  # a service's error may quote the request, key and all
            drop.detail = _QUOTATION.sub("…", drop.detail)
        if not decoded.facts:
            self._deliver(self.status.label, decoded)
            raise _FetchError(f"no forecast in the answer ({', '.join(x.reason for x in decoded.drops)})")
        # Of the facts, not the bytes, which hold such things as how long the server took.
        fingerprint = sha256(msgspec.msgpack.encode(decoded.facts, order="sorted")).hexdigest()
        if fingerprint != self._state.fingerprint:
            self._reader.leave_out_past(decoded, received)
            self._deliver(self.status.label, decoded)
        self._state.fingerprint, self._state.validators = fingerprint, validators

    async def _download(self) -> tuple[bytes | None, dict[str, str]]:
        """The body, or None if it is unchanged, and the headers with which to ask next time."""
        import httpx

        headers = {"User-Agent": f"forecast-monitor/{version('forecast-monitor')}", "Accept-Encoding": "gzip"}
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient(headers=headers, timeout=None) as client,
        ):
            request = client.build_request("GET", self._url, headers=self._state.validators | self._headers)
            for _ in range(_MOST_REDIRECTS + 1):
                response = await client.send(request, stream=True)
                if response.next_request is None:
                    return await self._read(response)
                await response.aclose()
                self._check_redirect(request.url, response.next_request.url)
                request = response.next_request
        raise _FetchError("too many redirects")

    def _check_redirect(self, old: "httpx.URL", new: "httpx.URL") -> None:
        if old.scheme == "https" != new.scheme:
            raise _FetchError("redirected from https to plain http")
        if new.netloc != old.netloc and any(name.lower() != "user-agent" for name in self._headers):
            raise _FetchError("redirected to another server, which must not get the headers; set its url")

    async def _read(self, response: "httpx.Response") -> tuple[bytes | None, dict[str, str]]:
        code = response.status_code
        if code not in (200, 203, 304):
            asked = response.headers.get("Retry-After", "")
            wait = min(int(asked[:9]) * SECOND, DAY) if asked.isdecimal() else 0
            remedy = f"; {self._remedies[code]}" if code in self._remedies else ""
            raise _FetchError(f"HTTP {code}{remedy}", wait)
        self._fresh_for = _time_to_expiry(response.headers)
        if code == 304:
            return None, {}
        if code == 203 and not self._has_warned_of_203:
            self._has_warned_of_203 = True
            log.warning(
                "%s answered 203, by which MET Norway marks a product that is deprecated or in beta; "
                "look for its current url",
                self.status.label,
            )
        if response.headers.get("Content-Encoding", "").lower() not in ("", "identity", "gzip"):
            raise _FetchError("the answer is compressed in a way that was not asked for")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            if len(body) + len(chunk) > self._largest:
                raise _FetchError(f"the answer is over {self._largest} bytes; raise limits.payload_bytes")
            body += chunk
        pairs = (("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since"))
        validators = {ask: response.headers.get(given, "") for given, ask in pairs}
        return bytes(body), {name: value for name, value in validators.items() if value and value.isascii()}

    def _back_off(self, error: Exception) -> None:
        state, status = self._state, self.status
        doubled = min(FIRST_RETRY, self._every) << min(state.streak, 20)
        state.wait = max(min(doubled, HOUR), getattr(error, "wait", 0), self._fresh_for)
        state.streak += 1
        status.problem = printable(_explain(error))
        status.failures += 1
        log.warning(
            "cannot fetch %s: %s; next try in %s", status.label, status.problem, format_duration(state.wait)
        )

    def _save(self) -> None:
        # Without the file, a restart merely fetches early.
        with suppress(OSError):
            self._file.parent.mkdir(exist_ok=True)
            draft = self._file.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode(self._state))
            draft.replace(self._file)


def _time_to_expiry(headers: "httpx.Headers") -> int:
    """By the server's own clock, and at most a day."""
    try:
        expires, date = (parsedate_tz(headers.get(name, "")) for name in ("Expires", "Date"))
        now = mktime_tz(date) * SECOND if date else wall_time()
        return min(mktime_tz(expires) * SECOND - now, DAY) if expires else 0
    except (ValueError, OverflowError):
        return 0


def _explain(error: BaseException) -> str:
    """A library's message may quote the URL, so only the system's own words are passed on."""
    if isinstance(error, _FetchError):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"no complete answer in {TIMEOUT_SECONDS:g} s"
    cause: BaseException | None = error
    while cause and not (isinstance(cause, OSError) and cause.strerror):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)
    return str(cause.strerror) if isinstance(cause, OSError) else type(error).__name__
