"""Seeded inputs and outputs for the SDK's benchmarks."""

import json
from collections.abc import Callable
from pydoc_data.topics import topics
from random import Random
from typing import Any

# Real English with some code in it: Python's own reference manual.
_CORPUS = " ".join(" ".join(topics.values()).split())


def prose(random: Random, length: int) -> str:
    start = random.randrange(len(_CORPUS) - length)
    return _CORPUS[start : start + length]


def orders(random: Random) -> list[dict[str, Any]]:
    """About 1 KB as JSON."""
    return [
        {
            "id": random.randrange(10**8),
            "price": round(random.uniform(1, 999), 2),
            "date": f"2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}T12:30:45",
            "ms": 1_715_776_245_123 + random.randrange(10**9),
            "lat": random.uniform(-90, 90),
        }
        for _ in range(9)
    ]


def articles(random: Random) -> dict[str, Any]:
    """About 1 KB as JSON: what a search returns."""
    hits = [
        {
            "title": prose(random, 40),
            "url": f"https://docs.example.com/articles/{random.randrange(10**5)}",
            "score": round(random.random(), 3),
            "excerpt": prose(random, 130),
        }
        for _ in range(4)
    ]
    return {"status": "ok", "total": random.randrange(500), "hits": hits}


PAYLOADS: dict[str, Callable[[Random], Any]] = {
    "1 KB": lambda random: prose(random, 1024),
    "1 KB in lines": lambda random: prose(random, 1024).replace(". ", ".\n"),
    "1 KB of objects": articles,
    "tiny": lambda random: prose(random, 12),
    "100 KB": lambda random: prose(random, 100 * 1024),
    "digits, text": lambda random: json.dumps(orders(random)),
    "digits, objects": orders,
    "1 KB with an email": lambda random: f"{prose(random, 1000)} u{random.randrange(999)}@example.com",
}
