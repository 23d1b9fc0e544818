"""Six days of seeded customers, served by one release and then by the next."""

import time
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import NamedTuple

from misstep_api.demo.clock import Clock
from misstep_api.demo.desk import PROMPTS, SupportDesk, TurnLimitExceeded
from misstep_api.demo.shop import Faults

_SPAN_NS = 6 * 86_400 * 10**9
_CUSTOMERS = 220
_DAYS = ("tomorrow", "next Friday", "next Monday", "this Saturday", "the day after tomorrow")
# Each kind of request: how common it is, what is typically at stake, and ways of asking.
_REQUESTS = (
    (
        26,
        40,
        (
            "Where is my order {order}?",
            "Has parcel {order} left yet? Email me at {email}.",
            "订单{order}到哪了？",
        ),
    ),
    (
        14,
        60,
        (
            "Please deliver order {order} {day} instead.",
            "I'm away, so could {order} arrive {day}?",
            "Move the delivery of {order} to {date}.",
            "订单{order}请改到明天送，电话{phone}。",
        ),
    ),
    (
        18,
        120,
        (
            "I want a refund for order {order}.",
            "{order} was broken, I'd like my money back.",
            "订单{order}我要退款。",
        ),
    ),
    (
        9,
        25,
        (
            "How much have I spent this year on account {account}?",
            "Total spend for account {account}, please.",
        ),
    ),
    (
        25,
        15,
        (
            "What is your return policy?",
            "How long is the warranty on a kettle?",
            "Do you charge for shipping?",
            "Can I pay with PayPal?",
            "可以退货吗？",
            "保修期怎么算？",
        ),
    ),
    (
        8,
        35,
        (
            "Do you cover customs duties for Canada?",
            "How much customs duty is charged in Norway?",
            "Can I prepay import duties and customs fees?",
            "Do you offer gift wrapping?",
            "Can I have my order gift wrapped?",
            "可以开增值税发票吗？",
            "怎么申请增值税专用发票？",
        ),
    ),
)


class Request(NamedTuple):
    question: str
    user_id: str
    session_id: str
    business_value: float


def requests(count: int, seed: int = 0) -> Iterator[Request]:
    random = Random(seed)
    for number in range(count):
        ((_, at_stake, wordings),) = random.choices(_REQUESTS, [weight for weight, _, _ in _REQUESTS])
        customer = random.randrange(_CUSTOMERS)
        question = random.choice(wordings).format(
            order=f"A{10_000 + number}",
            account=f"C{1000 + customer}",
            day=random.choice(_DAYS),
            date=f"2030-03-{random.randint(1, 28):02}",
            email=f"customer{customer}@example.com",
            phone=f"1380013{customer:04}",
        )
        value = round(at_stake * random.uniform(0.5, 1.5), 2)
        yield Request(question, f"user-{customer}", f"session-{customer}-{number // 100}", value)


def serve_customers(count: int, seed: int, clock: Clock) -> Iterator[Request]:
    """Runs each request at its time, ending about now, and yields it when done."""
    faults = Faults(seed=seed)
    old = SupportDesk(PROMPTS["v1"], release="1.4.0", prompt_version="v1", faults=faults, clock=clock)
    new = SupportDesk(PROMPTS["v2"], release="1.5.0", prompt_version="v2", faults=faults, clock=clock)
    start_ns = time.time_ns() - _SPAN_NS
    for number, request in enumerate(requests(count, seed)):
        clock.now_ns = start_ns + _SPAN_NS * number // count
        with suppress(TurnLimitExceeded):
            (old if number < count // 2 else new).answer(**request._asdict())
        yield request
