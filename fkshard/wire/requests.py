"""What a client may send, and how a frame becomes requests."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from . import values
from .messages import Error
from .text import encodable, nearest, quoted

VERSION = 1
MAX_NAME = 64
MAX_CHAT = 2000

Count = Annotated[int, Meta(ge=0, le=values.MAX_INT)]
Word = Annotated[str, Meta(max_length=256)]


class Request(Struct, tag_field="op", tag=str.lower, kw_only=True, gc=False):
    ref: Any = None


class Hello(Request):
    v: Any = None
    name: str | None = None
    token: str | None = None


class Games(Request):
    pass


class Rooms(Request):
    game: Word | None = None
    cursor: Word | None = None


class Queue(Request):
    game: Word
    options: Any = None


class Create(Request):
    game: Word
    options: Any = None
    seats: Count | None = None
    bots: Count | None = None
    private: bool | None = None
    key: Word | None = None


class Ping(Request):
    pass


class RoomRequest(Request):
    room: Word


class Join(RoomRequest):
    pass


class Start(RoomRequest):
    pass


class Resume(RoomRequest):
    after: Count | None = None


class Watch(RoomRequest):
    after: Count | None = None


class Answer(RoomRequest):
    id: Count
    value: Any


class Act(RoomRequest):
    kind: Word
    n: Count
    data: Any = None


class Autoplay(RoomRequest):
    on: bool


class Chat(RoomRequest):
    text: Annotated[str, Meta(max_length=MAX_CHAT)]


class Leave(RoomRequest):
    pass


_AnyRequest = (
    Hello | Games | Rooms | Queue | Create | Ping | Join | Start | Resume | Watch | Answer | Act | Autoplay
) | (Chat | Leave)
_OPS = {kind.__name__.lower(): kind for kind in _AnyRequest.__args__}
_CODECS: tuple[Any, Any] = (msgspec.json, msgspec.msgpack)
_FRAME = [codec.Decoder(_AnyRequest | list[_AnyRequest]).decode for codec in _CODECS]
_UNREADABLE = (msgspec.DecodeError, RecursionError, ValueError, TypeError, OverflowError)


class _Envelope(Struct):
    """What can be read of a bad message, to address the error."""

    op: Any = None
    ref: Any = None
    room: Any = None
    id: Any = None


def decode(frame: bytes, binary: bool) -> list[Request | Error]:
    """The frame's requests in order, with an error in the place of each that cannot be read."""
    try:
        decoded = _FRAME[binary](frame)
    except _UNREADABLE:
        return _decode_each(frame, binary)
    return decoded if type(decoded) is list else [decoded]


def _decode_each(frame: bytes, binary: bool) -> list[Request | Error]:
    codec = _CODECS[binary]
    try:
        parts = codec.decode(frame, type=list[msgspec.Raw])
    except _UNREADABLE:
        parts = [frame]
    return [_decode_one(part, codec) for part in parts]


def _decode_one(part: bytes | msgspec.Raw, codec: Any) -> Request | Error:
    try:
        envelope = codec.decode(part, type=_Envelope)
    except RecursionError:
        return Error("bad_message", f"the message is nested too deep; the limit is {values.MAX_DEPTH}")
    except _UNREADABLE as error:
        form = "JSON" if codec is msgspec.json else "msgpack"
        return Error("bad_message", f"a message is a {form} map with an op: {_cause(error)}")
    op = envelope.op
    if op is None:
        problem = "the message has no op"
    elif type(op) is not str:
        problem = "the op is not a string"
    elif op not in _OPS:
        problem = f"unknown op {quoted(op)}{nearest(op, _OPS)}"
    else:
        try:
            request: Request = codec.decode(part, type=_OPS[op])
        except _UNREADABLE as error:
            problem = f"bad {op}: {_cause(error)}"
        else:
            return request
    return Error(
        "bad_message",
        problem,
        room=envelope.room if type(envelope.room) is str else None,
        id=envelope.id if type(envelope.id) is int and _is_value(envelope.id) else None,
        ref=envelope.ref if _is_value(envelope.ref) else None,
    )


def _cause(error: Exception) -> str:
    return encodable(str(error), 200)


def _is_value(value: object) -> bool:
    try:
        values.check(value, "it")
    except values.NotAValue:
        return False
    return True
