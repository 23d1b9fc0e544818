"""Finds values that are sensitive because of the name they go by: `password=...`, `"api_key": ...`."""

import re
from collections.abc import Iterator
from itertools import chain, groupby

from misstep.redaction import names
from misstep.redaction.view import LETTER, Span, prepare, text_before


def _any_name_backwards() -> bytes:
    """Grouped by first letter, since `re` tries each branch in turn at every colon."""
    endings = [names.PAIR_VALUE, *chain.from_iterable(names.ENDINGS.values())]
    shapes = sorted(prepare(name.encode())[1][::-1] for name in endings)
    branches = (
        b"%c(?:%b)" % (first, b"|".join(shape[1:] for shape in group))
        for first, group in groupby(shapes, lambda shape: shape[0])
    )
    return b"|".join(branches).replace(b" ", names.SEPARATOR.encode())


# What may close a name: quotes, their escapes, and Markdown.
_AFTER_NAME = " \"'\\*`"
# Searched in the reversed shape, where the colon comes first and gives `re` a literal to scan for.
_NAME_BACKWARDS = re.compile(rb":[%b]{0,8}+(?:%b)" % (re.escape(_AFTER_NAME).encode(), _any_name_backwards()))
_SCALAR = rb"""
    [br]?(?P<quote>\\{0,7}["'`])(?P<quoted>\n{0,16}+(?:(?!(?P=quote))(?:\\.|.)){0,4096}+)(?P=quote)?
  | (?:(?i:bearer|basic|token)[ ])?+(?P<bare>(?:(?![\s"',;&\\<>)\]}])(?:[!-~]|%b)){1,4096}+)""" % (LETTER,)
_VALUE = re.compile(rb"(?:\*\*[ ])?+(?P<gap>\s{0,16}+)(?:(?P<opening>[\[{])|%b)" % _SCALAR, re.VERBOSE)
_MEMBER = re.compile(
    rb"[\s,]*+(?:(?P<opening>[\[{]) | (?P<closing>[\]}]) | <\w+\#[a-p]+> | (?:%b)(?P<is_key>:)?)" % _SCALAR,
    re.VERBOSE,
)
_ANOTHER_NAME = re.compile(rb"[{:=]")
_REST_OF_HEADER = re.compile(rb"""[^\n\t"'\\]{0,4096}""")
_TOLD_PASSWORD = re.compile(rb"password(?: is:? |(?<=--password) |(?<=<password)>(?!\s))")
_TOLD_IN_CHINESE = re.compile(
    rf"""{names.CHINESE_SECRET}
    (?:(?:是|为|為|[\\"' ]{{0,8}})(?:[:=]|：)|是|为|為|(?=[ ]?[A-Za-z0-9]))""".encode(),
    re.VERBOSE,
)
_PLAIN_WORD = re.compile(rb"%b(?:(?![A-Z])%b){0,15}[.!?:]?" % (LETTER, LETTER))
_QUOTE = r"""\\*+["']"""
_PAIR_LABEL = re.compile(
    rf"""(?:{"|".join(names.PAIR_LABELS)}){_QUOTE}:\s*+{_QUOTE}([^"'\\]++){_QUOTE},\s*+{_QUOTE}{names.PAIR_VALUE}$"""
)
_NAME_REACH, _NUMBER_REACH, _PAIR_REACH = 32, 64, 160
_COLON = ord(":")
_START_OF_CHINESE_SECRET = names.CHINESE_SECRET.encode()[0]


def find_named(data: bytes, shape: bytes, found: list[Span]) -> None:
    if _COLON in shape and _NAME_BACKWARDS.search(backwards := shape[::-1]):
        covered = 0
        for name in reversed(list(_NAME_BACKWARDS.finditer(backwards))):
            if (colon := len(shape) - 1 - name.start()) >= covered:
                covered = _add_assigned(data, colon, found)
    if _TOLD_PASSWORD.search(shape):
        _add_told(data, _TOLD_PASSWORD.finditer(shape), found, words_too=False)
    if _START_OF_CHINESE_SECRET in data:
        _add_told(data, _TOLD_IN_CHINESE.finditer(data), found, words_too=True)


def _add_assigned(data: bytes, colon: int, found: list[Span]) -> int:
    """Adds the value after a colon or an equals sign, and returns where to look on from."""
    name = text_before(data, colon, _NAME_REACH).rstrip(_AFTER_NAME).lower()
    if name.endswith(names.PAIR_VALUE):
        label = _PAIR_LABEL.search(text_before(data, colon, _PAIR_REACH).rstrip(_AFTER_NAME).lower())
        name = label[1] if label else name
    if (kind := names.kind_of_name(name)) is None:
        return colon
    # A value that is passed over may be read again from the next name, so a number is not looked for far.
    value = _VALUE.match(data, colon + 1, len(data) if kind == "secret" else colon + _NUMBER_REACH)
    if value is None:
        return colon
    is_prose, is_next_line = data[colon] == _COLON, bool(value["gap"].strip(b" "))
    if is_next_line and not is_prose:
        return colon
    # "Invalid token: expired" is a sentence, and its last word is the useful part of an error.
    words_too = not is_prose or (name.endswith(names.PASSWORDS) and not is_next_line)
    if _is_word(value) and not words_too:
        return colon
    if value["bare"] and name.endswith("cookie"):
        header = _REST_OF_HEADER.match(data, start := value.start("bare"))
        return _add(data, Span(start, header.end() if header else start, kind), found)
    return _add_value(value, kind, found)


def _add_told(data: bytes, phrases: Iterator[re.Match[bytes]], found: list[Span], words_too: bool) -> None:
    """Passwords given in a sentence, a command or a tag. "The password is wrong" gives none."""
    covered = 0
    for phrase in phrases:
        if phrase.end() >= covered and (value := _VALUE.match(data, phrase.end())):
            is_wanted = not _is_word(value) or (words_too and not value["gap"].strip(b" "))
            covered = _add_value(value, "secret", found) if is_wanted else value.end()


def _is_word(value: re.Match[bytes]) -> bool:
    return _PLAIN_WORD.fullmatch(value["bare"] or b"") is not None


def _add_value(value: re.Match[bytes], kind: str, found: list[Span]) -> int:
    """Adds a scalar, or each member of a list. Everything in a mapping under a secret's name is secret."""
    if not value["opening"]:
        return _add(value.string, _span_of(value, kind), found)
    depth, at = 0, value.start("opening")
    while member := _MEMBER.match(value.string, at):
        # Beyond a list of numbers stand other names, which are judged by themselves.
        if kind != "secret" and _ANOTHER_NAME.search(member[0]):
            break
        depth, at = depth + bool(member["opening"]) - bool(member["closing"]), member.end()
        if not depth:
            break
        if (member["bare"] or member["quoted"]) and not member["is_key"] and not member[0].endswith(b":"):
            _add(value.string, _span_of(member, kind), found)
    return at


def _span_of(scalar: re.Match[bytes], kind: str) -> Span:
    return Span(*scalar.span("bare" if scalar["bare"] else "quoted"), kind)


def _add(data: bytes, span: Span, found: list[Span]) -> int:
    """Returns where to look on from: a value that is passed over may hold another name."""
    if not names.is_sensitive(span.kind, data[span.start : span.end].decode(errors="ignore")):
        return span.start
    found.append(span)
    return span.end
