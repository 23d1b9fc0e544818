"""Puts text from traces into Markdown as text."""

import re

# Dots, colons and @ too, which would make links and mentions.
_ACTIVE = re.compile(r"[\\`*_{}\[\]<>#+!|~&$=]|^-|:(?=[^\s\d])|\.(?=[^\W\d])|(?<=\d)[.)](?= |$)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: object) -> str:
    """One line with no markup, link, image or mention in it."""
    line = " ".join(_CONTROL.sub(" ", str(text)).split())
    return _ACTIVE.sub(r"\\\g<0>", line).replace("@", "@\u200b")
