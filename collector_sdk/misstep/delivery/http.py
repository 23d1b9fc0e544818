"""Posts parcels to a Misstep server."""

import gzip
from urllib import request
from urllib.parse import urlsplit

import msgspec

from misstep.delivery.loopback import is_loopback
from misstep.delivery.parcel import Parcel, Refused, TryLater
from misstep.retry_after import parse_retry_after

_PATH = "/api/v1/steps"
_TIMEOUT = 15.0
# Any other answer, a wrong key or address included, can be put right without losing the steps.
_NEVER_ACCEPTED = (400, 413, 422)


class HttpTransport:
    def __init__(self, endpoint: str, api_key: str | None, compress: bool | None) -> None:
        address = urlsplit(endpoint)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError(f"The endpoint must be an http://, https:// or kafka:// URL, not {endpoint!r}.")
        local = is_loopback(address.hostname)
        self._url = endpoint.rstrip("/").removesuffix(_PATH) + _PATH
        self._compress = not local if compress is None else compress
        self._headers = {"Content-Type": "application/json", "User-Agent": "misstep-sdk"}
        if self._compress:
            self._headers["Content-Encoding"] = "gzip"
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key.strip()}"
        # No redirect handler: it would turn the POST into a GET, and a login page's 200 into a receipt.
        self._opener = request.OpenerDirector()
        self._opener.add_handler(request.ProxyHandler({} if local else request.getproxies_environment()))
        self._opener.add_handler(request.HTTPHandler())
        if not local or address.scheme == "https":
            self._opener.add_handler(request.HTTPSHandler())

    def send(self, parcel: Parcel) -> None:
        body = msgspec.json.encode(parcel)
        if self._compress:
            body = gzip.compress(body, compresslevel=1, mtime=0)
        with self._opener.open(request.Request(self._url, body, self._headers), timeout=_TIMEOUT) as response:
            answer = f"HTTP {response.status} {response.read(500).decode(errors='replace')}"
        if response.status in _NEVER_ACCEPTED:
            raise Refused(answer)
        if not 200 <= response.status < 300:
            raise TryLater(answer, parse_retry_after(response.headers["Retry-After"]) or 0.0)

    def close(self) -> None:
        """No connection outlives its request."""
