"""The shop's back end: the tools that the agents call, and the ways in which they break."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from random import Random
from typing import Any

import misstep
from misstep_api.demo.clock import Clock
from misstep_api.demo.knowledge import ARTICLES, Article

_CARRIERS = ("northpost", "swiftship", "citycourier")
_ITEMS = ("desk lamp", "kettle", "rucksack", "headphones", "wool blanket", "coffee grinder")
_EXPORT_LIMIT = 400


@dataclass(frozen=True)
class Faults:
    """The share of orders that each fault strikes. Which orders depends on `seed` alone."""

    # The payment gateway answers 429: for good, or to the first request only.
    refund_rate_limit: float = 0.22
    refund_hiccup: float = 0.2
    # Of the parcels with one carrier, northpost.
    carrier_timeout: float = 0.4
    # Tracking says "pending" however often it is asked.
    tracking_stuck: float = 0.08
    truncated_export: float = 0.25
    # The first lookup of an order loses its connection.
    dropped_connection: float = 0.06
    seed: int = 0


NO_FAULTS = Faults(0, 0, 0, 0, 0, 0)


class RateLimitError(Exception):
    status_code = 429


class Shop:
    def __init__(self, faults: Faults, clock: Clock, articles: Sequence[Article] = ARTICLES) -> None:
        self._faults, self._clock, self._articles = faults, clock, articles
        self._requests: Counter[tuple[str, str]] = Counter()

    @misstep.tool
    def get_order(self, order_id: str) -> dict[str, Any]:
        self._clock.work(0.08)
        if self._strikes("dropped_connection", order_id) and self._is_first("get_order", order_id):
            raise ConnectionResetError("connection to orders-db was reset by the peer")
        order = Random(order_id)
        return {
            "order_id": order_id,
            "item": order.choice(_ITEMS),
            "total": order.randrange(1500, 24000) / 100,
            "carrier": order.choice(_CARRIERS),
            "today": self._clock.today().isoformat(),
        }

    @misstep.tool
    def track_parcel(self, order_id: str, carrier: str) -> dict[str, Any]:
        if carrier == "northpost" and self._strikes("carrier_timeout", order_id):
            self._clock.sleep(30)
            raise TimeoutError(f"carrier API did not answer within 30 s for parcel {order_id}")
        self._clock.work(0.4)
        if self._strikes("tracking_stuck", order_id):
            return {"status": "pending", "hint": "ask again shortly"}
        return {"status": "in transit", "days_left": Random(order_id).randint(2, 4)}

    @misstep.tool
    def reschedule_delivery(self, order_id: str, delivery_date: str) -> dict[str, Any]:
        self._clock.work(0.2)
        try:
            return {"order_id": order_id, "delivery_date": date.fromisoformat(delivery_date).isoformat()}
        except ValueError:
            raise ValueError(f"delivery_date must be in YYYY-MM-DD format, got '{delivery_date}'") from None

    @misstep.tool
    def issue_refund(self, order_id: str, amount: float) -> dict[str, Any]:
        self._clock.work(0.3)
        hiccup = self._strikes("refund_hiccup", order_id) and self._is_first("issue_refund", order_id)
        if hiccup or self._strikes("refund_rate_limit", order_id):
            raise RateLimitError("429 Too Many Requests from the payment gateway")
        return {"refund_id": f"R{order_id[1:]}", "amount": amount}

    @misstep.tool
    def export_invoices(self, account_id: str) -> str:
        self._clock.work(0.5)
        account = Random(account_id)
        months = 12 if self._strikes("truncated_export", account_id) else account.randint(2, 6)
        invoices = [
            {"month": month, "amount": account.randrange(1500, 24000) / 100, "paid": True}
            for month in range(1, months + 1)
        ]
        return json.dumps({"invoices": invoices})[:_EXPORT_LIMIT]

    @misstep.tool(kind="retrieval")
    def search_help(self, query: str) -> list[dict[str, str]]:
        self._clock.work(0.15)
        found = [each for each in self._articles if any(word in query.lower() for word in each.keywords)]
        return [{"title": article.title, "text": article.text} for article in found]

    def _strikes(self, fault: str, subject: str) -> bool:
        share: float = getattr(self._faults, fault)
        return Random(f"{self._faults.seed} {fault} {subject}").random() < share

    def _is_first(self, tool: str, subject: str) -> bool:
        self._requests[tool, subject] += 1
        return self._requests[tool, subject] == 1
