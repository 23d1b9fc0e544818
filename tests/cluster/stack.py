"""The real servers that `make test-cluster` starts."""

import secrets
import time

import pytest

from deploy.local.stack import Stack
from misstep_api.settings import from_environment
from misstep_storage.elastic.connection import Connection
from misstep_storage.elastic.settings import SearchSettings


def running_stack():
    return Stack.load() or pytest.fail("the servers are not running; use `make test-cluster`")


def isolated_settings():
    """The stack's settings, with topics, indices and a bucket prefix of their own."""
    settings, name = running_stack().settings, f"test_{secrets.token_hex(4)}"
    return {
        **settings,
        "MISSTEP_SEARCH_INDEX_PREFIX": name,
        "MISSTEP_KAFKA_TOPIC": name,
        "MISSTEP_S3_URL": f"{settings['MISSTEP_S3_URL']}/{name}",
    }


def search_server(settings):
    return Connection(from_environment(SearchSettings, "MISSTEP_SEARCH_", settings))


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.2)
