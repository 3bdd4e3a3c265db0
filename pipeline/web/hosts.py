"""Checks a request's `Host` header, against DNS rebinding.

A web site can point its own name at 127.0.0.1, and then its scripts can read whatever answers there. Such a
request carries the site's name in `Host`. An IP address or `localhost` cannot be a site's name, so those
always pass.
"""

import logging
from collections.abc import Iterable
from ipaddress import ip_address

from pipeline.settings import Http

log = logging.getLogger(__name__)

REFUSAL = (
    "this host name is not allowed; if it is yours, list it in http.hosts, "
    "or in FORECAST_MONITOR_HTTP_HOSTS where that is set, as in docker-compose.yml"
)


class HostCheck:
    """Applies on loopback, and wherever `http.hosts` is set.

    >>> check = HostCheck(Http(hosts=["Monitor.example.org"]), ["0.0.0.0"])
    >>> [check.allows(name) for name in ("monitor.example.org.", "[::1]", "192.0.2.7", "example.org")]
    [True, True, True, False]
    >>> [HostCheck(Http(), [address]).allows("example.org") for address in ("0.0.0.0", "127.0.1.1", "::1")]
    [True, False, False]
    """

    def __init__(self, http: Http, bound_addresses: Iterable[str]) -> None:
        is_loopback = all(ip_address(address).is_loopback for address in bound_addresses)
        self._applies = is_loopback or bool(http.hosts)
        self._names = {_plain(name) for name in ("localhost", http.host, *http.hosts)}
        self._has_logged = False

    def allows(self, name: str) -> bool:
        name = _plain(name)
        if not self._applies or name in self._names or name.endswith(".localhost") or _is_address(name):
            return True
        # Prometheus shows only the status code, so log the reason, but once, so that nobody can fill the log.
        if not self._has_logged:
            self._has_logged = True
            log.warning("refused a request for %r: %s", name[:100], REFUSAL)
        return False


def _plain(name: str) -> str:
    return name.lower().removesuffix(".")


def _is_address(name: str) -> bool:
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
