"""Digests of what a step put out. They catch accidents, not forgery, so CRC-32 is enough."""

from typing import Any
from zlib import crc32

from ..room.output import Output
from ..wire import values


def of_outputs(outputs: list[tuple[Output, int, bytes, Any]], going_on: bool) -> int:
    return crc32(values.pack([(kind, int(seat), data) for kind, seat, data, _ in outputs]), going_on)


def of_views(views: list[bytes | None]) -> int:
    return crc32(values.pack(views))
