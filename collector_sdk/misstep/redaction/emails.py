"""Finds email addresses, plain or percent-encoded."""

import re
from collections.abc import Iterator

from misstep.redaction.view import Span, View

_LETTER = r"A-Za-z\u00c0-\u052f"
_DOMAIN = rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}(?!(?:png|jpe?g|svg|gif|webp)\b)[{_LETTER}]{{2,24}}"
_FROM_THE_SIGN = {"@": re.compile(f"@{_DOMAIN}"), "%": re.compile(f"%40{_DOMAIN}")}
# Chinese has no spaces, so a name in it is taken only where no Latin one stands, and only its length.
_MAILBOX_BACKWARDS = re.compile(rf"(?:[{_LETTER}0-9_.%+-]|'(?<=[a-zA-Z]')(?=[a-zA-Z]))+|\w{{1,4}}")
_LONGEST_MAILBOX = 64


def find_emails(view: View) -> Iterator[Span]:
    text = view.text
    for sign, pattern in _FROM_THE_SIGN.items():
        if sign in text:
            for domain in pattern.finditer(text):
                at = domain.start()
                mailbox = _MAILBOX_BACKWARDS.match(text[max(0, at - _LONGEST_MAILBOX) : at][::-1])
                if mailbox:
                    yield Span(at - mailbox.end(), domain.end(), "email")
