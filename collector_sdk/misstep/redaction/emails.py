"""Finds email addresses, plain or percent-encoded."""

import re

from misstep.redaction.view import LETTER, Span, text_before

_DOMAIN = rb"(?:(?:%b|[0-9-]){1,63}+\.){1,8}(?!(?:png|jpe?g|svg|gif|webp)\b)%b{2,24}" % (LETTER, LETTER)
_FROM_THE_SIGN = [(sign[0], re.compile(sign + _DOMAIN)) for sign in (b"@", b"%40")]
# Chinese has no spaces, so a name in it is taken only where no Latin one stands, and only a name's length.
_MAILBOX_BACKWARDS = re.compile(r"(?:[A-Za-z\u00c0-\u052f0-9_.%+-]|'(?<=[a-zA-Z]')(?=[a-zA-Z]))+|\w{1,4}")
_LONGEST_MAILBOX = 64


def find_emails(data: bytes, found: list[Span]) -> None:
    for sign, pattern in _FROM_THE_SIGN:
        if sign in data:
            for domain in pattern.finditer(data):
                at = domain.start()
                if mailbox := _MAILBOX_BACKWARDS.match(text_before(data, at, _LONGEST_MAILBOX)[::-1]):
                    found.append(Span(at - len(mailbox[0].encode()), domain.end(), "email"))
