"""Posts queued alerts, in order, and tries again with growing pauses."""

import time
from collections.abc import Callable
from http import HTTPStatus

from misstep.retry_after import parse_retry_after
from misstep_analysis.alerts.outbox import Alert, AlertSettings, Channel, Delivery, Outbox
from misstep_analysis.alerts.payloads import signed_webhook, slack_message
from misstep_storage.contract import Store
from misstep_storage.lease import lease

_TIMEOUT_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 15, 3600
# About a day.
_MOST_ATTEMPTS = 30
# The receiver will never take this body. A wrong address or secret can still be put right.
_REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


def deliver_alerts(store: Store, settings: AlertSettings, clock: Callable[[], int] = time.time_ns) -> int:
    """Says how many were sent. Each arrives at least once; its id tells a repeat."""
    if not settings.urls:
        return 0
    outbox, sent = Outbox(store), 0
    with lease(store.documents, "alert_delivery"):
        open_channels = set(settings.urls)
        for key, deliveries in list(outbox.deliveries.items()):
            pending = [
                channel
                for channel in open_channels & deliveries.keys()
                if deliveries[channel].state == "pending"
            ]
            if not pending or (alert := outbox.alerts.get(key)) is None:
                continue
            for channel in pending:
                delivery = deliveries[channel]
                if delivery.due_ns <= clock():
                    _attempt(alert, channel, delivery, settings, clock())
                    outbox.deliveries.put(key, deliveries)
                sent += delivery.state == "sent"
                if delivery.state == "pending":
                    # Later alerts wait, so that "healthy again" never arrives before "down".
                    open_channels.remove(channel)
    return sent


def _attempt(
    alert: Alert, channel: Channel, delivery: Delivery, settings: AlertSettings, now_ns: int
) -> None:
    # Imported here, so that a server with no webhook starts sooner.
    import httpx

    if channel == "slack":
        body, headers = slack_message(alert), dict[str, str]()
    else:
        body, headers = signed_webhook(alert, settings.webhook_secret or "", now_ns)
    headers["Content-Type"] = "application/json"
    delivery.attempts += 1
    pause, status = _FIRST_PAUSE_SECONDS * 2 ** (delivery.attempts - 1), None
    try:
        with httpx.stream(
            "POST", settings.urls[channel], content=body, headers=headers, timeout=_TIMEOUT_SECONDS
        ) as reply:
            status, asked = reply.status_code, reply.headers.get("Retry-After")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # Only the class: a message may quote the URL, which is a secret.
        delivery.problem = type(error).__name__
    else:
        delivery.problem = None if reply.is_success else f"HTTP {status}"
        pause = max(pause, parse_retry_after(asked) or 0)
    if delivery.problem is None:
        delivery.state = "sent"
    elif status in _REFUSED or delivery.attempts >= _MOST_ATTEMPTS:
        delivery.state = "failed"
    delivery.due_ns = now_ns + int(min(pause, _LONGEST_PAUSE_SECONDS) * 10**9)
