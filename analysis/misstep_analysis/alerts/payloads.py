"""What is posted for an alert."""

import hashlib
import hmac
from typing import Any

import msgspec

from misstep_analysis.alerts.outbox import Alert
from misstep_analysis.content import excerpt

_VERSION = 1
# Slack refuses longer ones.
_LONGEST_HEADER, _LONGEST_SECTION = 150, 3000


def signed_webhook(alert: Alert, secret: str, now_ns: int) -> tuple[bytes, dict[str, str]]:
    """The time is signed with the body, so that a receiver can refuse an old request sent again."""
    body = msgspec.json.encode({"version": _VERSION, **msgspec.structs.asdict(alert)})
    timestamp = str(now_ns // 10**9)
    signature = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    return body, {
        "Misstep-Id": alert.id,
        "Misstep-Timestamp": timestamp,
        "Misstep-Signature": f"sha256={signature}",
    }


def slack_message(alert: Alert) -> bytes:
    """Text from traces goes only into plain-text blocks, where Slack reads no mention or link."""
    blocks: list[dict[str, Any]] = [
        {"type": "header", "text": _plain(alert.title, _LONGEST_HEADER)},
        {"type": "section", "text": _plain(alert.text or alert.kind, _LONGEST_SECTION)},
    ]
    if alert.url:
        blocks.append(
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<{alert.url}|Open in Misstep>"}}
        )
    notification = alert.title.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return msgspec.json.encode(
        {"text": notification, "mrkdwn": False, "unfurl_links": False, "blocks": blocks}
    )


def _plain(text: str, length: int) -> dict[str, Any]:
    return {
        "type": "plain_text",
        "text": excerpt(text.replace("<", "‹").replace(">", "›"), length),
        "emoji": False,
    }
