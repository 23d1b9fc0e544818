"""Finds routes and commands, so that adding one takes a new file and nothing else."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def exported_by(package: ModuleType, name: str) -> list[Any]:
    """The attribute `name` of each module in the package."""
    return [
        getattr(importlib.import_module(f"{package.__name__}.{module.name}"), name)
        for module in pkgutil.iter_modules(package.__path__)
    ]
