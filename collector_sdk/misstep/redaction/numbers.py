"""Finds phone numbers, payment cards and national ids, and passes over order numbers, dates and prices."""

import re

from misstep.redaction.view import Span, text_before

# Matched against the shape. Only the first three digits are consumed, so candidates may overlap.
_CANDIDATE = re.compile(
    rb"""000(?<![0a-z]000)(?<!00\.000)(?=[0 .)-]{8})(?=(
        (?<!0\.000) 0{8,16}+x?
      | 0(?:[ .-]0000){3}(?:[ -]000)? | 0[ -]000000[ -]0{4,5} | 000[ -]0{8}[ -]000[0x]
      | (?:[ .-]|\)[ -]?)000[ .-]?0000 | [ -]0000[ -]0000 | [ -]00[ -]0000 | 0?-0{7,8} | 00[ ]000[ ]?000
    )(?![0a-z]|\.0{1,2}(?![0/])))""",
    re.VERBOSE,
)
_NUMBER = re.compile(
    rb"""(?P<phone>
        (?:86|0086)?1[3-9]\d{9} | 1[3-9]\d[ -]\d{4}[ -]\d{4} | 0(?:10|2\d|[3-9]\d\d)-[2-9]\d{6,7}
      | \d{3}(?:-\d{3}-|\.\d{3}\.|\)[ -]?\d{3}[ .-]?)\d{4}
      | [2-9]\d\d[ ]\d{3}[ -]\d{4} | 07\d{3}[ ]\d{3}[ ]?\d{3}
    ) | (?P<ssn> (?!000)\d{3}(?:-\d\d-|[ ]\d\d[ ])\d{4}
    ) | (?P<long> [2-9][\d .xX-]{12,} | 1[1-5][\d xX-]{16,} )""",
    re.VERBOSE,
)
_INTERNATIONAL = re.compile(rb"\+(?<![0-9A-Za-z]\+)[1-9](?:[ .()-]{0,2}[0-9]){7,14}(?![0-9])")
_SIGNED_AMOUNT = re.compile(rb"\+\d+(?:\.\d+|(?:[ .]\d{3})+\.\d\d)|\+\d{8,9}")
_CARD = re.compile(r"4\d{12}|3[068]\d{12}|3[47]\d{13}|(?:2[2-7]|35|4\d|5[0-8]|6\d)\d{14}|(?:4\d|62)\d{15,17}")
_CHINESE_ID = re.compile(r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{3}[\dX]")
_REFERENCE_LABEL = re.compile(
    r"""(?:(?i:order|invoice|tracking|transaction|ticket|booking|reservation|shipment|sku|isbn|serial)
            [ _-]?(?i:id|no\.?|num|number)?(?:[ ]is)?
        | (?:订单|运单|快递|发票|流水|交易|工单)(?:单|编)?号?码?[是为]? | 单号[是为]?
        | \b(?!TEL|PHONE|CELL|MOB|FAX|CALL|SSN|ID)[A-Z]{2,5}(?=-$) | [0-9](?<!\b1)(?<!\b86)(?=-$)
        )[\s"'\\:：=\#_-]{0,8}$""",
    re.VERBOSE,
)
# Only their layout speaks for these, so a label outweighs it. No label outweighs a card's check digit.
MISTAKABLE = ("phone", "ssn")
_LABEL_REACH = 32
_PLUS = ord("+")
_SEPARATORS = str.maketrans("x", "X", " .-")
_DOUBLED = str.maketrans("0123456789", "0246813579")


def find_numbers(data: bytes, shape: bytes, found: list[Span]) -> None:
    """Numbers whose layout, prefix and check digit say what they are."""
    for candidate in _CANDIDATE.finditer(shape):
        if (number := _NUMBER.fullmatch(data, candidate.start(), candidate.end(1))) and (
            span := _span_of(number)
        ):
            found.append(span)
    if _PLUS in data:
        for number in _INTERNATIONAL.finditer(data):
            if not _SIGNED_AMOUNT.fullmatch(number[0]):
                found.append(Span(*number.span(), "phone"))


def labels_a_reference(text: str) -> bool:
    """Whether the text ends by announcing an order number or the like."""
    return _REFERENCE_LABEL.search(text[-_LABEL_REACH:]) is not None


def _span_of(number: re.Match[bytes]) -> Span | None:
    (start, end), kind, written = number.span(), number.lastgroup, number[0].decode()
    if kind == "long":
        kind = _checked_kind(written)
        # A card in groups of four is often followed by its three-digit code.
        if kind is None and written[-4] in " -":
            end, kind = end - 4, _checked_kind(written[:-4])
    before = text_before(number.string, start, _LABEL_REACH)
    if kind is None or (kind in MISTAKABLE and labels_a_reference(before)):
        return None
    return Span(start - (")" in written and before.endswith("(")), end, kind)


def _checked_kind(number: str) -> str | None:
    digits = number.translate(_SEPARATORS)
    # The birth date inside is evidence enough, and an id with a mistyped check digit is still personal.
    if _CHINESE_ID.fullmatch(digits):
        return "national_id"
    if _CARD.fullmatch(digits) and sum(map(int, digits[::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0:
        return "card"
    return None
