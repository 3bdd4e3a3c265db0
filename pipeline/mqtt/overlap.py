"""Where filters overlap, a broker may deliver a message once for each. This passes on only the first."""

from collections.abc import Sequence
from functools import lru_cache

from paho.mqtt.matcher import MQTTMatcher

from pipeline.core.clock import SECOND
from pipeline.mqtt.wire import Message

_COPIES_COME_WITHIN = SECOND
_CACHED_TOPICS = 4096


class OverlapFilter:
    def __init__(self, filters: Sequence[str]) -> None:
        self._matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic_filter in filters:
            self._matcher[topic_filter] = topic_filter
        # Filters cannot overlap if their first levels all differ and none is a wildcard.
        first_levels = {topic_filter.partition("/")[0] for topic_filter in filters}
        self._may_overlap = len(filters) > 1 and len(first_levels - {"+", "#"}) < len(filters)
        self._matching_filters = lru_cache(_CACHED_TOPICS)(self._count_filters)
        # Copies follow one another, so only the last message is remembered.
        self._last: tuple[str, bytes | None] | None = None
        self._last_at = self._copies_due = 0

    def first_copies(self, messages: list[Message], now: int) -> list[Message]:
        if not self._may_overlap:
            return messages
        return [message for message in messages if not self._is_copy(message, now)]

    def _is_copy(self, message: Message, now: int) -> bool:
        content = message[:2]  # the topic and the payload
        if self._copies_due > 0 and content == self._last and now - self._last_at <= _COPIES_COME_WITHIN:
            self._copies_due -= 1
            return True
        self._last, self._last_at = content, now
        self._copies_due = self._matching_filters(message[0]) - 1
        return False

    def _count_filters(self, topic: str) -> int:
        return len(list(self._matcher.iter_match(topic)))  # type: ignore[no-untyped-call]
