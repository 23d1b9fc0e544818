"""The shop's help articles. Nobody has written about customs, gift wrapping or Chinese tax invoices."""

from typing import NamedTuple


class Article(NamedTuple):
    title: str
    keywords: tuple[str, ...]
    text: str


ARTICLES = (
    Article(
        "Returns", ("return", "send back"), "Unused items can be returned free of charge within 30 days."
    ),
    Article("Warranty", ("warranty", "guarantee"), "Every product has a two-year warranty against defects."),
    Article("Shipping", ("shipping", "postage"), "Shipping is free above $50 and takes two to four days."),
    Article("Payment", ("pay with", "payment"), "We accept cards, PayPal and bank transfer."),
    Article("退货", ("退货",), "未使用的商品可在30天内免费退货。"),
    Article("保修", ("保修",), "所有商品享有两年保修。"),
)
