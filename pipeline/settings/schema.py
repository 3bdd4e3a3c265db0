"""Every setting, with its default and its checks."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from msgspec import UNSET, Meta, UnsetType, field
from platformdirs import user_data_path

from pipeline.core.clock import DAY, Duration, format_duration
from pipeline.settings.base import Pairing, Secret, Section, check_positive, check_timezone
from pipeline.settings.corrections import Correction, complete_corrections
from pipeline.settings.events import Event
from pipeline.settings.share import Share
from pipeline.settings.sources import ForecastSource, ReadingSource, check_sources

Positive = Annotated[int, Meta(gt=0)]
Count = Annotated[int, Meta(ge=0)]

BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_RESERVED_NAMES = {"model", "sensor", "issued", "time", "step", "version", "quantiles"}
_UNIT_WORD = re.compile(r"[a-z][a-z0-9_]*")


def _read_secret(key: str, value: Secret | None, file: Path | None) -> Secret | None:
    if file is None:
        return value
    try:
        secret = Secret(file.read_text(encoding="utf-8-sig").strip("\r\n"))
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise ValueError(f"{key}_file: cannot read {file}: {cause}") from None
    if not secret:
        raise ValueError(f"{key}_file: {file} is empty")
    if value not in (None, secret):
        raise ValueError(f"{key}: set either {key} or {key}_file, not both")
    return secret


class Tls(Section):
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            if isinstance(file := getattr(self, key), Path) and not file.is_file():
                raise ValueError(f"{key}: there is no file {file}")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file: set cert_file too")


class BrokerTls(Tls):
    ca_file: Path | None = None
    verify: bool = True


class Mqtt(Section):
    url: str = "mqtt://127.0.0.1:1883"
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    username: str | None = None
    password: Secret | None = None
    password_file: Path | None = None
    client_id: str | None = None
    tls: BrokerTls = field(default_factory=BrokerTls)

    def __post_init__(self) -> None:
        # No message here quotes the URL: it may hold a password.
        try:
            url = urlsplit(self.url if "://" in self.url else f"mqtt://{self.url}")
            usable = url.scheme in BROKER_PORTS and url.hostname and url.port != 0 and "@" not in url.path
        except ValueError:
            usable = False
        if not usable or url.fragment or "@" in url.query:
            raise ValueError("url: write mqtt://HOST:PORT (or mqtts, ws, wss), and percent-encode a password")
        if self.tls != BrokerTls() and url.scheme in ("mqtt", "ws"):
            raise ValueError(f"tls: has no effect on {url.scheme}://; write {url.scheme}s:// in mqtt.url")
        self.password = _read_secret("password", self.password, self.password_file)
        if url.username:
            self.username = unquote(url.username)
        if url.password:
            self.password, self.password_file = Secret(unquote(url.password)), None
        self.url = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()

    @property
    def address(self) -> str:
        """The URL without a query, which may hold a token."""
        return self.url.partition("?")[0]


class Http(Section):
    listen: str = "127.0.0.1:19883"
    hosts: list[str] = []  # noqa: RUF012
    token: Secret | None = None
    token_file: Path | None = None
    tls: Tls = field(default_factory=Tls)

    def __post_init__(self) -> None:
        if not re.fullmatch(r".+:[0-9]{1,5}", self.listen) or self.port > 65535:
            raise ValueError(f"listen: write HOST:PORT, such as 127.0.0.1:19883, not {self.listen!r}")
        for name in self.hosts:
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
                raise ValueError(f"hosts: write bare names, such as monitor.example.org, not {name!r}")
        self.token = _read_secret("token", self.token, self.token_file)
        if self.token == "":
            raise ValueError("token: is empty; set one or remove the key")

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


class Variable(Section):
    unit: str = ""
    threshold: float = math.nan
    range: tuple[float, float] | UnsetType | None = UNSET
    accuracy_floor: Annotated[float, Meta(ge=0, le=1)] | None = None

    def complete(self, name: str) -> None:
        """Fill in the defaults of a built-in variable, unless its unit changed, and check the rest."""
        key = f"variables.{name}"
        if not re.fullmatch(r"[^\W\d]\w*", name) or name in _RESERVED_NAMES:
            raise ValueError(f"{key}: choose a name of letters, digits and _ that is not a message key")
        if self.unit and not _UNIT_WORD.fullmatch(self.unit):
            from pipeline.core.units import unit_named  # numpy is slow to import

            self.unit = unit_named(self.unit) or self.unit
        default = _built_in_variables().get(name)
        if default and self.unit in ("", default.unit):
            self.unit = default.unit
            self.threshold = default.threshold if math.isnan(self.threshold) else self.threshold
            self.range = default.range if self.range is UNSET else self.range
        self.range = self.range or None
        if not _UNIT_WORD.fullmatch(self.unit):
            raise ValueError(f"{key}.unit: set a lower-case word, such as ppm; it ends the gauges' names")
        if not 0 < self.threshold < math.inf:
            raise ValueError(f"{key}.threshold: set the error, in {self.unit} and over 0, that is a miss")
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError(f"{key}.range: write [lowest, highest]")


def _built_in_variables() -> dict[str, Variable]:
    return {
        "temperature": Variable(unit="celsius", threshold=1.0, range=(-90.0, 150.0)),
        "humidity": Variable(unit="percent", threshold=10.0, range=(0.0, 110.0)),
    }


class Model(Section):
    step: Duration | None = None
    parameters: Count | None = None
    features: Count | None = None
    pairing: Pairing | None = None
    accuracy_floor: Annotated[float, Meta(ge=0, le=1)] | None = None
    retired: bool = False
    score_late: bool = False

    def __post_init__(self) -> None:
        check_positive("step", self.step)


class Export(Section):
    detail: Literal["auto"] | list[str] = "auto"
    max_series: Annotated[int, Meta(ge=200)] = 100_000


class Limits(Section):
    payload_bytes: Positive = 2_000_000
    nesting: Annotated[int, Meta(gt=0, le=200)] = 32
    points: Positive = 20_000
    horizon: Duration = field(default_factory=lambda: Duration("400d"))
    horizons: Positive = 2500
    quantiles: Count = 99
    name_length: Positive = 200
    sensors: Positive = 50_000
    models: Positive = 200


class Settings(Section):
    mqtt: Mqtt = field(default_factory=Mqtt)
    http: Http = field(default_factory=Http)
    data_dir: Path = field(default_factory=lambda: user_data_path("forecast-monitor"))
    clock: Literal["wall", "event"] = "wall"
    shard: str = "1/1"
    readings: list[ReadingSource] = field(default_factory=lambda: [ReadingSource(topic="sensors/{sensor}")])
    forecasts: list[ForecastSource] = field(
        default_factory=lambda: [ForecastSource(topic="forecasts/{model}/{sensor}")]
    )
    timezone: str = "UTC"
    windows: list[Duration] = field(default_factory=lambda: [Duration("24h"), Duration("7d")])
    retention: Duration = field(default_factory=lambda: Duration("400d"))
    pairing: Pairing = field(default_factory=Pairing)
    variables: dict[str, Variable] = {}  # noqa: RUF012 (msgspec copies an empty default)
    models: dict[str, Model] = {}  # noqa: RUF012
    events: dict[str, Event] = {}  # noqa: RUF012
    champion: str | None = None
    corrections: list[Correction] = []  # noqa: RUF012
    export: Export = field(default_factory=Export)
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        check_timezone(self.timezone)
        Share(self.shard)
        if not self.windows or len(set(self.windows)) < len(self.windows):
            raise ValueError("windows: list one or more different lengths, such as [24h, 7d]")
        check_positive("windows", min(self.windows))
        if self.retention < max(self.windows) and not self.retention.text.endswith(("h", "d", "w")):
            raise ValueError(
                f"retention: {self.retention.text} is shorter than a window, since m means minutes "
                "and a bare number seconds; write days, such as 365d"
            )
        if self.retention < 2 * max(self.windows):
            self.retention = Duration(format_duration(2 * max(self.windows)))
        self.variables = _built_in_variables() | self.variables
        for name, variable in self.variables.items():
            variable.complete(name)
        for name, event in self.events.items():
            event.check(name, self.variables)
        check_sources(self.readings, self.forecasts, self.units)
        complete_corrections(self.corrections, self.units, self.timezone)

    @property
    def units(self) -> dict[str, str]:
        return {name: variable.unit for name, variable in self.variables.items()}

    @property
    def share(self) -> Share:
        return Share(self.shard, self.corrections)

    @property
    def active_period(self) -> int:
        """How long a silent series stays in the gauges, the alerts and the limits."""
        return int(min(max(30 * DAY, *self.windows), self.retention))

    def model(self, name: str) -> Model:
        return self.models.get(name) or Model()

    def accuracy_floor(self, model: str, variable: str) -> float | None:
        own = self.model(model).accuracy_floor
        return self.variables[variable].accuracy_floor if own is None else own
