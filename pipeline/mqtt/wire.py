"""The only code that touches paho's private parts; pyproject.toml pins paho to match.

paho makes three system calls and several objects for each message, buffers a payload of any size, and
disconnects for ever over one user property that it cannot decode. So this client reads the socket in
bulk, takes PUBLISH packets apart itself without decoding properties, and hands paho all the others.
"""

import select
import socket
import struct
import time
from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import PINGRESP, PUBACK, PUBLISH, Client
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.exception import MQTTException

from pipeline.mqtt.client import V5, new_client
from pipeline.settings import Settings

Message = tuple[str, bytes | None, int, int]
"""Topic, payload (None if it was too large), packet id (0 at QoS 0) and flags."""
RETAINED, REDELIVERED = 0x01, 0x08
LARGEST_PACKET = 1 << 28

_TYPE_BITS, _QOS_BITS = 0xF0, 0x06
_READ_BYTES = 1 << 16
_BATCH_BYTES = 1 << 20
_HEADER_BYTES = 2 + 65535 + 2
"""The most that the topic and the packet id can take."""
_PROPERTY_BYTES = 1 << 18


class BulkClient(Client):
    """For one connection, driven by `loop_read` and `loop_write`. Nothing is acknowledged until asked."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.payload_limit = LARGEST_PACKET
        self.fault = ""
        """Why reading failed, if there is more to say than that the broker hung up."""
        self.pongs = 0
        self.last_read = time.monotonic()
        self.is_drained = True
        """False if the last read stopped early; TLS may then hold bytes that `select` does not see."""
        self._messages: list[Message] = []
        self._parts: list[bytes] = []
        self._missing = 0
        """Bytes to go until the packet that `_parts` begins is complete."""
        self._skip = 0
        """Bytes to go until the end of a payload that is too large to hold."""

    def wait(self, seconds: float) -> None:
        """Send what is queued, and wait up to `seconds` for something to read."""
        if self.want_write():
            self.loop_write()
        if self.is_drained and (link := self.socket()):
            select.select([link], [link] if self.want_write() else [], [], seconds)

    def read(self) -> tuple[list[Message], MQTTErrorCode]:
        self._messages = []
        status = self.loop_read()
        return self._messages, status

    def acknowledge(self, packet_ids: Sequence[int]) -> None:
        if packet_ids:
            # A PUBACK is four bytes: its type, the remaining length 2, and the packet id.
            header = PUBACK << 24 | 2 << 16
            packets = struct.pack(f">{len(packet_ids)}I", *[header | number for number in packet_ids])
            self._packet_queue(PUBACK, packets, 0, 1)

    def ping(self) -> None:
        self._send_pingreq()

    def _create_socket_connection(self) -> socket.socket:
        opened = super()._create_socket_connection()
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return opened

    def _packet_read(self) -> MQTTErrorCode:
        size, status = 0, MQTTErrorCode.MQTT_ERR_SUCCESS
        # paho copies all that it has of a WebSocket frame at each read, so a frame is taken whole.
        most = _READ_BYTES if self.transport == "tcp" else LARGEST_PACKET
        self.is_drained = False
        while size < _BATCH_BYTES and not status and self._sock:
            try:
                data = self._sock_recv(most)
            except BlockingIOError:
                self.is_drained = True
                break
            except OSError as error:
                data, self.fault = b"", error.strerror or ""
            if not data:
                return MQTTErrorCode.MQTT_ERR_CONN_LOST
            size += len(data)
            self.last_read = self._last_bytes_received = time.monotonic()
            try:
                status = self._feed(data)
            except (LookupError, ValueError, struct.error, MQTTException):
                self.fault = "its answer is not MQTT"
                return MQTTErrorCode.MQTT_ERR_PROTOCOL
        return status

    def _feed(self, data: bytes) -> MQTTErrorCode:
        """Parse the packets that these bytes complete, and keep the rest for the next call.

        A packet is a byte of type and flags, its remaining length as a variable-length integer, and a body.
        The body of a PUBLISH is the topic's length in two bytes, the topic, a packet id unless the QoS is
        0, the properties in MQTT 5, and the payload. Of an oversize packet, only the start is buffered.
        """
        skipped = min(self._skip, len(data))
        self._skip -= skipped
        self._parts.append(data[skipped:])
        self._missing -= len(data) - skipped
        if self._missing > 0:
            return MQTTErrorCode.MQTT_ERR_SUCCESS
        buffer = b"".join(self._parts)
        at, total, status = 0, len(buffer), MQTTErrorCode.MQTT_ERR_SUCCESS
        has_properties, limit, messages = self.protocol == V5, self.payload_limit, self._messages
        while at + 1 < total and not status:
            command, length, start = buffer[at], buffer[at + 1], at + 2
            if length > 127:
                try:
                    length, start = _variable_integer(buffer, at + 1)
                except IndexError:
                    break
            end = start + length
            oversize = length > limit + _HEADER_BYTES + _PROPERTY_BYTES
            if (needed := start + _HEADER_BYTES if oversize else end) > total:
                self._missing = needed - total
                break
            if command & _TYPE_BITS != PUBLISH:
                status = self._hand_over(command, buffer[start:end])
            else:
                body = start + 2 + (buffer[start] << 8 | buffer[start + 1])
                topic, packet_id = buffer[start + 2 : body].decode(errors="replace"), 0
                if command & _QOS_BITS:
                    packet_id, body = buffer[body] << 8 | buffer[body + 1], body + 2
                if has_properties and not oversize:
                    # Skip the properties: they end at their length plus the offset just after that length.
                    body = sum(_variable_integer(buffer, body)) if buffer[body] else body + 1
                messages.append(
                    (topic, buffer[body:end] if end - body <= limit else None, packet_id, command)
                )
            at = end
        self._parts, self._skip = [buffer[at:]], self._skip + max(at - total, 0)
        return status

    def _hand_over(self, command: int, body: bytes) -> MQTTErrorCode:
        self.pongs += command == PINGRESP
        self._in_packet.update({"command": command, "packet": bytearray(body), "remaining_length": len(body)})
        return self._packet_handle()


def new_bulk_client(
    settings: Settings, client_id: str, protocol: MQTTProtocolVersion, *, lasting: bool
) -> BulkClient:
    client = new_client(settings.mqtt, client_id, lasting=lasting, protocol=protocol, kind=BulkClient)
    assert isinstance(client, BulkClient)
    client.payload_limit = settings.limits.payload_bytes
    return client


def _variable_integer(buffer: bytes, at: int) -> tuple[int, int]:
    """MQTT's variable-length integer at an offset, and the offset just after it."""
    number = 0
    for shift in (0, 7, 14, 21):
        number |= (buffer[at] & 127) << shift
        at += 1
        if buffer[at - 1] < 128:
            return number, at
    raise ValueError("a length of more than four bytes")
