"""The key of the outside call that is running."""

import contextvars

current: contextvars.ContextVar[str] = contextvars.ContextVar("fkshard.call_key")


def call_key() -> str:
    """Inside `room.call`: a string that no other call has, and that is the same if this one runs again."""
    try:
        return current.get()
    except LookupError:
        raise RuntimeError("call_key() works only inside a function run by room.call()") from None
