"""Digests of what a step put out. They catch accidents, not forgery, so CRC-32 is enough."""

from zlib import crc32

import msgspec

from ..room.output import Output

_pack = msgspec.msgpack.Encoder(enc_hook=lambda aside: None).encode


def of_outputs(outputs: list[Output], going_on: bool) -> int:
    return crc32(_pack(outputs), going_on)


def of_views(views: list[bytes | None]) -> int:
    return crc32(_pack(views))
