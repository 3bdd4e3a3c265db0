"""An MQTT broker inside this process, on a free loopback port. It keeps no files, and needs no stopping."""

import asyncio
import logging
import socket
import threading
from contextlib import suppress
from typing import Any

from pipeline.core.errors import InputError

_CONFIG = {
    "listeners": {"default": {"type": "external"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}


def start_broker() -> str:
    """Returns its URL. A client may connect at once."""
    try:
        from amqtt.broker import Broker  # type: ignore[import-untyped]
    except ImportError:
        raise InputError("the demo needs its broker: in the checkout, pip install '.[demo]'") from None
    # It logs a traceback for each client that tries MQTT 5 first or leaves abruptly.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=asyncio.run, args=(_serve(Broker, listener),), name="broker", daemon=True).start()
    return f"mqtt://127.0.0.1:{listener.getsockname()[1]}"


async def _serve(kind: Any, listener: socket.socket) -> None:
    broker = kind(_CONFIG)
    await broker.start()

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):  # raised when it closes a connection that the client has closed first
            await broker.stream_connected(reader, writer, listener_name="default")

    await (await asyncio.start_server(accept, sock=listener)).serve_forever()
