"""Replaces the parts of a message that vary between occurrences of one fault."""

import re

from misstep.redaction import PLACEHOLDER

# Each is a quick sign that the mask may apply, the part to hide, and its stand-in.
# No word boundaries around numbers: Chinese has none, so they would miss 订单123失败.
_MASKS = [
    ("://", r"https?://([^/\s:'\"]+)[^\s'\")]*", r"<url>"),
    ("@", r"[\w.+-]+@[\w-]+\.[\w.]+", "<email>"),
    (r"[/\\]", r"(?<![\w<])(?:[A-Z]:)?(?:[/\\][\w.-]+){2,}", "<path>"),
    # A quoted identifier names a field, and tells faults apart. Any other quotation is a value.
    (
        "['\"`“「『]",
        r"(?<!\w)(['\"`])(?![a-z_]{1,30}\1)[^'\"`\n]{1,200}\1(?!\w)|[“「『][^”」』\n]{1,200}[”」』]",
        "<text>",
    ),
    (
        "[0-9][-/]",
        r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?|\d{1,4}/\d{1,2}/\d{1,4}",
        "<date>",
    ),
    ("[0-9]", r"(?<![\w-])-?\d+(?:,\d{3})*(?:\.\d+)*(?:ms|s|[kKMG]B?)?(?![\w-])", "<n>"),
    ("[0-9]", r"(?<![\w-])(?=[\w-]{0,80}\d)\w[\w-]*", "<id>"),
    ("[A-Z]{6}", r"(?<![\w<])(?!HTTPS?\b|JSON\b|ERROR\b)[A-Z]{6}\b", "<id>"),
]
_COMPILED = [(re.compile(needed), re.compile(pattern, re.ASCII), mask) for needed, pattern, mask in _MASKS]
_PREAMBLE = re.compile(r"^(?:error|exception|错误)\s*[:：]\s*", re.IGNORECASE)
MASK = re.compile(r"<\w+>")
_LIST = re.compile(r"(<\w+>)(?:[,\s]+\1)+")
_LONGEST = 240


def mask(message: str, values: tuple[str, ...] = ()) -> str:
    """`values` are known to vary, such as the arguments of the call that failed."""
    text = _PREAMBLE.sub("", " ".join(message[: _LONGEST * 3].split()))
    text = PLACEHOLDER.sub(r"<\g<kind>>", text)
    for value in sorted(values, key=len, reverse=True):
        if value in text:
            text = re.sub(rf"(?<![\w<-]){re.escape(value)}(?![\w>-])", "<arg>", text, flags=re.ASCII)
    for needed, pattern, replacement in _COMPILED:
        if needed.search(text):
            text = pattern.sub(replacement, text)
    return _LIST.sub(r"\1", text)[:_LONGEST]
