"""Finds values that are sensitive because of the name they go by: `password=...`, `"api_key": ...`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from misstep.redaction.view import Span, View

_PASSWORDS = ("password", "passwd", "pwd", "passphrase", "passcode")
_KEYS = ("api key", "secret key", "private key", "access key", "signing key", "encryption key", "app key")
_ENDINGS = {
    "secret": (
        *_PASSWORDS,
        *_KEYS,
        "secret",
        "token",
        "authorization",
        "cookie",
        "credential",
        "credentials",
    ),
    "card": ("card number", "cvv", "cvc"),
    "phone": ("phone", "mobile", "phone number"),
    "ssn": ("ssn", "social security number"),
}
_CHINESE_SECRET = "密[码碼钥鑰]"
_KIND_OF_NAME = re.compile(
    "|".join(f"(?P<{kind}>{'|'.join(names)})$".replace(" ", "[ _-]?") for kind, names in _ENDINGS.items())
)
_HARMLESS = re.compile(r"(?:page|next|continuation|pad|eos|bos|stop|first|per|max|unexpected)[ _-]?token$")
# Searched in the reversed shape, where the colon comes first and gives `re` a literal to scan for.
_NAME_BACKWARDS = re.compile(
    rb""":[ "'\\]{0,8}+(?:%b)"""
    % "|".join(name[::-1] for names in _ENDINGS.values() for name in names).replace(" ", "[ _-]?").encode()
)
_VALUE = re.compile(
    r"""[ ]{0,8}+(?:
        (?P<quote>\\{0,7}["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.)){0,4096}+)
      | (?:(?i:bearer|basic|token)[ ])?(?P<bare>(?:(?![\s"',;&\\<>)\]}])[!-~]){1,4096}+)
    )""",
    re.VERBOSE,
)
_REST_OF_HEADER = re.compile(r"""[^\n\t"'\\]{0,4096}""")
_TOLD_PASSWORD = re.compile(rb"password is:? ")
_TOLD_IN_CHINESE = re.compile(rf"{_CHINESE_SECRET}(?:[\\\"' ]{{0,8}}[:=]|[是为為]:?|(?= ?[A-Za-z0-9]))")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{0,15}[.!?:]?")
_NOTHING = re.compile(r"(?:null|none|true|false|\**|(?:\w+ )?<\w+#[a-p]+>)", re.IGNORECASE)
_DIGITS = re.compile(r"[+(]?[0-9][0-9 ().-]{1,22}[0-9]")
_NAME_REACH = 32


@lru_cache(maxsize=4096)
def kind_of_name(name: str) -> str | None:
    """The kind of value that a key of this name holds, if it is a sensitive one."""
    name = name.lower()
    if re.search(f"{_CHINESE_SECRET}$", name):
        return "secret"
    found = _KIND_OF_NAME.search(name)
    return found.lastgroup if found and not _HARMLESS.search(name) else None


def is_sensitive(kind: str, value: str) -> bool:
    """Whether a value is worth hiding, given the kind that its name announces."""
    return not _NOTHING.fullmatch(value) if kind == "secret" else bool(_DIGITS.fullmatch(value))


def find_named(view: View) -> Iterator[Span]:
    text, shape = view.text, view.shape
    if b":" in shape:
        colons = [len(shape) - 1 - name.start() for name in _NAME_BACKWARDS.finditer(shape[::-1])]
        covered = 0
        for colon in reversed(colons):
            if colon >= covered and (span := _value_after(text, colon)):
                covered = span.end
                yield span
    if b"password is" in shape:
        yield from _told(text, [phrase.end() for phrase in _TOLD_PASSWORD.finditer(shape)])
    if "密" in text:
        yield from _told(text, [phrase.end() for phrase in _TOLD_IN_CHINESE.finditer(text)], words_too=True)


def _value_after(text: str, colon: int) -> Span | None:
    label = text[max(0, colon - _NAME_REACH) : colon]
    name = label.rstrip(" \"'\\").lower()
    kind = kind_of_name(name)
    value = _VALUE.match(text, colon + 1)
    if kind is None or value is None:
        return None
    start, end = value.span("bare" if value["bare"] else "quoted")
    if value["bare"]:
        # "Invalid token: expired" is a sentence, and its last word is the useful part of an error.
        if text[colon] == ":" and _PLAIN_WORD.fullmatch(value["bare"]) and not name.endswith(_PASSWORDS):
            return None
        if name.endswith("cookie") and (header := _REST_OF_HEADER.match(text, start)):
            end = header.end()
    return Span(start, end, kind) if is_sensitive(kind, text[start:end]) else None


def _told(text: str, starts: list[int], words_too: bool = False) -> Iterator[Span]:
    """Passwords given in a sentence. "The password is wrong" gives none."""
    covered = 0
    for start in starts:
        if start >= covered and (value := _VALUE.match(text, start)):
            group = "bare" if value["bare"] else "quoted"
            is_word = group == "bare" and not words_too and _PLAIN_WORD.fullmatch(value[group])
            covered = value.end()
            if not is_word and is_sensitive("secret", value[group]):
                yield Span(*value.span(group), "secret")
