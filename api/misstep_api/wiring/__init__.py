"""Builds the program's parts from its settings. Nothing else knows which mode is running."""

import os
from collections.abc import Mapping

from misstep_api.wiring.embedded import EmbeddedServices, EphemeralServices
from misstep_api.wiring.services import Services

__all__ = ["Services", "ephemeral_services", "open_services"]

_CLUSTER_SETTINGS = ("MISSTEP_KAFKA_SERVERS", "MISSTEP_SEARCH_URL")


def open_services(environment: Mapping[str, str] = os.environ, **overrides: object) -> Services:
    """The parts for the configured mode. `overrides` name settings in lower case, without the prefix."""
    given = {f"MISSTEP_{name.upper()}": str(value) for name, value in overrides.items() if value is not None}
    environment = {**environment, **given}
    if not any(environment.get(name) for name in _CLUSTER_SETTINGS):
        return EmbeddedServices(environment)
    from misstep_api.wiring.cluster import ClusterServices

    return ClusterServices(environment)


def ephemeral_services(environment: Mapping[str, str] = os.environ) -> Services:
    """Parts that keep everything in memory and store nothing."""
    return EphemeralServices(environment)
