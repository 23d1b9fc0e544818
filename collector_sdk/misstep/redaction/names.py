"""Finds values that are sensitive because of the name they go by: `password=...`, `"api_key": ...`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from misstep.redaction.view import Span, text_before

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
_CHINESE_SECRET = "密(?:码|碼|钥|鑰)"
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
    rb"""[ \[]{0,8}+(?:
        (?P<quote>\\{0,7}["'])(?P<quoted>\n{0,16}+(?:(?!(?P=quote))(?:\\.|.)){0,4096}+)
      | (?:(?i:bearer|basic|token)[ ])?+(?P<bare>(?:(?![\s"',;&\\<>)\]}])[!-~]){1,4096}+)
    )""",
    re.VERBOSE,
)
_REST_OF_HEADER = re.compile(rb"""[^\n\t"'\\]{0,4096}""")
_TOLD_PASSWORD = re.compile(rb"password is:? ")
_TOLD_IN_CHINESE = re.compile(
    rf"""{_CHINESE_SECRET}(?:(?:是|为|為|[\\"' ]{{0,8}})(?:[:=]|：)|是|为|為|(?= ?[A-Za-z0-9]))""".encode()
)
_PLAIN_WORD = re.compile(rb"[A-Za-z][a-z]{0,15}[.!?:]?")
_NOTHING = re.compile(r"(?:null|none|true|false|\**|(?:\w+ )?<\w+#[a-p]+>)", re.IGNORECASE)
_DIGITS = re.compile(r"[+(]?[0-9][0-9 ().-]{1,22}[0-9]")
_NAME_REACH = 32
_COLON = ord(":")
_START_OF_CHINESE_SECRET = _CHINESE_SECRET.encode()[0]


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


def find_named(data: bytes, shape: bytes, found: list[Span]) -> None:
    if _COLON in shape and _NAME_BACKWARDS.search(backwards := shape[::-1]):
        covered = 0
        for name in reversed(list(_NAME_BACKWARDS.finditer(backwards))):
            colon = len(shape) - 1 - name.start()
            if colon >= covered and (span := _value_after(data, colon)):
                covered = span.end
                found.append(span)
    if _TOLD_PASSWORD.search(shape):
        found += _told(data, _TOLD_PASSWORD.finditer(shape), words_too=False)
    if _START_OF_CHINESE_SECRET in data:
        found += _told(data, _TOLD_IN_CHINESE.finditer(data), words_too=True)


def _value_after(data: bytes, colon: int) -> Span | None:
    name = text_before(data, colon, _NAME_REACH).rstrip(" \"'\\").lower()
    kind = kind_of_name(name)
    value = _VALUE.match(data, colon + 1)
    if kind is None or value is None:
        return None
    start, end = value.span("bare" if value["bare"] else "quoted")
    if value["bare"]:
        # "Invalid token: expired" is a sentence, and its last word is the useful part of an error.
        if data[colon] == _COLON and _PLAIN_WORD.fullmatch(value["bare"]) and not name.endswith(_PASSWORDS):
            return None
        if name.endswith("cookie") and (header := _REST_OF_HEADER.match(data, start)):
            end = header.end()
    return Span(start, end, kind) if is_sensitive(kind, data[start:end].decode(errors="ignore")) else None


def _told(data: bytes, phrases: Iterator[re.Match[bytes]], words_too: bool) -> Iterator[Span]:
    """Passwords given in a sentence. "The password is wrong" gives none."""
    covered = 0
    for phrase in phrases:
        if phrase.end() >= covered and (value := _VALUE.match(data, phrase.end())):
            group = "bare" if value["bare"] else "quoted"
            is_word = group == "bare" and not words_too and _PLAIN_WORD.fullmatch(value[group])
            covered = value.end()
            if not is_word and is_sensitive("secret", value[group].decode(errors="ignore")):
                yield Span(*value.span(group), "secret")
