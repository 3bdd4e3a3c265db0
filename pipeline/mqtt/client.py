"""Sets up a paho client from the settings: address, protocol, login, TLS and WebSockets."""

import ssl
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from pipeline.core.clock import SECOND
from pipeline.core.errors import InputError
from pipeline.settings import Mqtt
from pipeline.settings.schema import BROKER_PORTS

V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
_KEEPALIVE_SECONDS = 60
_CONNECT_SECONDS = 3.5


def protocols(settings: Mqtt) -> list[MQTTProtocolVersion]:
    """The versions to try, in order."""
    return {"auto": [V5, V311], "5": [V5], "3.1.1": [V311]}[settings.protocol]


def new_client(
    settings: Mqtt,
    client_id: str = "",
    *,
    lasting: bool = False,
    protocol: MQTTProtocolVersion | None = None,
    kind: type[Client] = Client,
) -> Client:
    url, protocol = urlsplit(settings.url), protocol or protocols(settings)[0]
    client = kind(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if protocol == V5 else not lasting,
        protocol=protocol,
        transport="websockets" if url.scheme in ("ws", "wss") else "tcp",
        reconnect_on_failure=kind is Client,  # a subclass is driven by its owner, for one connection
    )
    client.connect_timeout = _CONNECT_SECONDS
    client.ws_set_options(path=(url.path or "/mqtt") + (f"?{url.query}" if url.query else ""))
    if settings.username is not None or settings.password is not None:
        client.username_pw_set(settings.username or "", settings.password)
    if url.scheme in ("mqtts", "wss"):
        client.tls_set_context(_tls_context(settings))
    return client


def connect(client: Client, settings: Mqtt, session_length: int = 0) -> None:
    """Open the connection and send CONNECT. Raises OSError, or paho's WebsocketConnectionError."""
    url = urlsplit(settings.url)
    host, port = url.hostname or "", url.port or BROKER_PORTS[url.scheme]
    if client.protocol != V5:
        client.connect(host, port, _KEEPALIVE_SECONDS)
        return
    # A large Receive Maximum lets a burst be in flight, instead of overflowing the broker's queue. Maximum
    # Packet Size is not sent, because Mosquitto loses an in-flight slot for each message that exceeds it.
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.ReceiveMaximum = 65535
    properties.SessionExpiryInterval = min(session_length // SECOND, 0xFFFFFFFF)
    client.connect(host, port, _KEEPALIVE_SECONDS, clean_start=not session_length, properties=properties)


def _tls_context(settings: Mqtt) -> ssl.SSLContext:
    tls = settings.tls
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        raise InputError(f"mqtt.tls: give PEM files and a key without a passphrase ({error})") from None
    if not tls.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
