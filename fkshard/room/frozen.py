"""`freeze`: deeply read-only data that all the rooms of a shard share."""

import copyreg
import dataclasses
import datetime
import enum
import functools
import numbers
import pathlib
import re
import types
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, TypeVar

from ..wire.values import StandsForValue

T = TypeVar("T")

IMMUTABLE = (
    *(str, bytes, numbers.Number, type(None), range, type, enum.Enum, re.Pattern, uuid.UUID),
    *(pathlib.PurePath, datetime.date, datetime.time, datetime.timedelta, functools.partial),
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType),
)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("this data is frozen and shared by all rooms; change room.overlay(data) instead")


class _FrozenAttribute(TypeError, AttributeError):
    pass


class Frozen:
    """Marks what `freeze` made."""

    __slots__ = ()


class FrozenList(list[Any], Frozen):
    __slots__ = ()
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)


class FrozenMap(dict[Any, Any], Frozen):
    __slots__ = ()
    update = setdefault = pop = popitem = clear = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


class FrozenSet(frozenset[Any], Frozen):
    __slots__ = ()
    add = discard = remove = pop = clear = update = _refuse


def freeze(obj: T) -> T:
    """A deeply read-only copy of `obj`. It reads and compares like the original; a write raises."""
    frozen: T = _freeze(obj, {})
    return frozen


def _freeze(obj: Any, seen: dict[int, tuple[Any, Any]]) -> Any:
    if isinstance(obj, (*IMMUTABLE, Frozen)) or type(obj) in _ORIGINALS:
        return obj
    if id(obj) in seen:
        return seen[id(obj)][1]
    if isinstance(obj, StandsForValue):
        return _freeze(obj._plain(), seen)
    copy: Any
    if isinstance(obj, tuple):
        return same_tuple(obj, [_freeze(item, seen) for item in obj])
    if isinstance(obj, bytearray):
        return bytes(obj)
    if isinstance(obj, (set, frozenset)):
        return (FrozenSet if isinstance(obj, set) else frozenset)(_freeze(item, seen) for item in obj)
    if isinstance(obj, list):
        copy = FrozenList()
        seen[id(obj)] = obj, copy
        list.extend(copy, [_freeze(item, seen) for item in obj])
    elif isinstance(obj, Mapping):
        copy = FrozenMap()
        seen[id(obj)] = obj, copy
        dict.update(copy, [(_freeze(key, seen), _freeze(item, seen)) for key, item in obj.items()])
    else:
        copy = blank(obj, writable=False)
        seen[id(obj)] = obj, copy
        for name, value in attributes(obj):
            object.__setattr__(copy, name, _freeze(value, seen))
    return copy


def same_tuple(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """`items` as the same kind of tuple, named or plain."""
    return original._make(items) if hasattr(original, "_make") else tuple(items)


def is_frozen_object(obj: object) -> bool:
    return type(obj) in _ORIGINALS


def attributes(obj: object) -> Iterator[tuple[str, Any]]:
    yield from getattr(obj, "__dict__", {}).items()
    for name in copyreg._slotnames(obj.__class__):  # type: ignore[attr-defined]
        if hasattr(obj, name):
            yield name, getattr(obj, name)


def blank(obj: object, *, writable: bool) -> Any:
    """An instance with no attributes yet, that passes for one of `obj`'s class."""
    original: Any = obj.__class__
    try:
        if original is types.SimpleNamespace:
            return _twin(original, writable)()
        return object.__new__(_twin(original, writable))
    except TypeError:
        raise TypeError(
            f"cannot freeze a {original.__name__}; use lists, dicts, sets, tuples and your own classes"
        ) from None


_ORIGINALS: dict[type, type] = {}


@functools.cache
def _twin(original: type, writable: bool) -> type:
    def refuse(self: object, name: str, *_: object) -> NoReturn:
        raise _FrozenAttribute(
            f"{original.__name__}.{name} is frozen and shared by all rooms; change room.overlay(data) instead"
        )

    def reduce(self: object, protocol: object) -> tuple[Any, ...]:
        return _ordinary, (original, dict(attributes(self)))

    # Answering to the original class keeps a dataclass's ==, repr and replace() as they were.
    body = {
        "__slots__": (),
        "__class__": property(lambda _: original),
        "__setattr__": object.__setattr__ if writable else refuse,
        "__delattr__": object.__delattr__ if writable else refuse,
        "__reduce_ex__": reduce,
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
    }
    if dataclasses.is_dataclass(original):
        body["__hash__"] = original.__hash__
    twin: type = type(original)(original.__name__, (original,), body)
    if not writable:
        _ORIGINALS[twin] = original
    return twin


def _ordinary(original: type, state: dict[str, Any]) -> object:
    """A copy of a frozen object is an ordinary one."""
    copy: object = original.__new__(original)  # type: ignore[call-overload]
    for name, value in state.items():
        object.__setattr__(copy, name, value)
    return copy
