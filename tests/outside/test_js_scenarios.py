"""The Python client's scenarios on a real host, played by the JavaScript client."""

import contextlib

import pytest

from tests.client.bridge import Bridge
from tests.client.test_scenarios import *  # noqa: F403


@pytest.fixture
def connect():
    with contextlib.closing(Bridge()) as bridge:
        yield bridge.connect


@pytest.fixture
def form():
    return "json"


@pytest.fixture
def forms():
    return ("json", "json")
