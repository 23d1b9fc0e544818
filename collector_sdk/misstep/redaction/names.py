"""Which names announce a sensitive value: `password`, `apiKey`, `phone_number`."""

import re
from functools import lru_cache

PASSWORDS = (
    *("password", "passwords", "passwd", "pwd", "passphrase", "passcode"),
    *("password1", "password2", "password confirm", "password confirmation"),
)
_KEYS = ("api key", "secret key", "private key", "access key", "signing key", "encryption key", "app key")
# A space stands for any separator, or none.
ENDINGS = {
    "secret": (
        *PASSWORDS,
        *_KEYS,
        *("api keys", "secret", "secrets", "token", "authorization"),
        *("cookie", "credential", "credentials"),
    ),
    "card": ("card number", "cvv", "cvc"),
    "phone": ("phone", "phones", "mobile", "phone number", "phone numbers"),
    "ssn": ("ssn", "social security number"),
}
# In `{"name": "password", "value": ...}`, the value goes by the name before it.
PAIR_LABELS, PAIR_VALUE = ("name", "key"), "value"
SEPARATOR = "[ _-]?"
CHINESE_SECRET = "密(?:码|碼|钥|鑰)"

_KIND_OF_NAME = re.compile(
    "|".join(f"(?P<{kind}>{'|'.join(names)})$".replace(" ", SEPARATOR) for kind, names in ENDINGS.items())
)
_HARMLESS = re.compile(r"(?:page|next|continuation|pad|eos|bos|stop|first|per|max|unexpected)[ _-]?token$")
_NOTHING = re.compile(r"(?:null|none|true|false|\**|(?:\w+ )?<\w+#[a-p]+>)", re.IGNORECASE)
_DIGITS = re.compile(r"[+(]?[0-9][0-9 ().-]{1,22}[0-9]")


@lru_cache(maxsize=4096)
def kind_of_name(name: str) -> str | None:
    """The kind of value that a key of this name holds, if it is a sensitive one."""
    name = name.lower()
    if re.search(f"{CHINESE_SECRET}$", name):
        return "secret"
    found = _KIND_OF_NAME.search(name)
    return found.lastgroup if found and not _HARMLESS.search(name) else None


def is_sensitive(kind: str, value: str) -> bool:
    """Whether a value is worth hiding, given the kind that its name announces."""
    return not _NOTHING.fullmatch(value) if kind == "secret" else bool(_DIGITS.fullmatch(value))
