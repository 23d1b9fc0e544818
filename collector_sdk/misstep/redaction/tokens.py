"""Finds API keys, tokens and private keys by their form."""

import re
import string

from misstep.redaction.view import Span

_TOKEN_BYTES = f"{string.ascii_letters}{string.digits}_-".encode()
_RUNS = bytes(ord("a") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
# No provider's key is shorter.
_SHORTEST_RUN = b"a" * 20
_TOKEN = re.compile(
    rb"""sk-(?=[\w-]*[0-9A-Z])[\w-]{13,} | [sr]k_(?:live|test)_\w{8,} | whsec_\w{16,}
    | gh[pousr]_\w{16,} | github_pat_\w{20,} | glpat-[\w-]{16,} | xox[a-z]-[\w-]{10,} | xapp-\d[\w-]{10,}
    | (?:AKIA|ASIA)[0-9A-Z]{16}\b | LTAI\w{12,} | AKID\w{13,} | AIza[\w-]{30,} | pypi-Ag[\w-]{16,}
    | (?:hf|npm|gsk|r8|pplx|xai|tvly)[_-][A-Za-z0-9]{24,} | lsv2_\w{24,}
    | eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+
    | (?:(?<=[Bb]earer[ ])|(?<=Basic[ ])|(?<=ya29\.)|(?<=\bSG\.))(?![a-z_-]++(?![\w.]))[\w.~+/-]{16,}+=*""",
    re.VERBOSE,
)
# Without its last line, as in truncated output, a key runs to the end of its base64.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,8}-----(?:[\w\s+/=:,\\]|-(?!-))*+"
    rb"(?:-----END [A-Z ]{1,40}-----)?"
)
_URL_PASSWORD = re.compile(rb"://[^\s/:@]{0,64}+:(?!<)([^\s/\"]{1,128})@")
_AT, _V = b"@V"


def find_tokens(data: bytes, found: list[Span]) -> None:
    runs = data.translate(_RUNS)
    start = runs.find(_SHORTEST_RUN)
    while start >= 0:
        if token := _TOKEN.match(data, start):
            found.append(Span(start, token.end(), "secret"))
        end = runs.find(b" ", token.end() if token else start)
        start = runs.find(_SHORTEST_RUN, end) if end >= 0 else -1
    if _V in data and _PRIVATE_KEY.search(data):
        found += [Span(*key.span(), "secret") for key in _PRIVATE_KEY.finditer(data)]
    if _AT in data:
        found += [Span(*url.span(1), "secret") for url in _URL_PASSWORD.finditer(data)]
