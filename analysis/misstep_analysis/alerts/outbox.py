"""Alerts, and what is still to be sent of them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from misstep_analysis.listing import page_of
from misstep_storage.collection import Collection
from misstep_storage.contract import BadRequest, Page, Store

Channel = Literal["webhook", "slack"]
Url = Annotated[str, Meta(pattern=r"^https?://[^\s/]\S*$")]

_KEPT = 1000


class AlertSettings(Struct, kw_only=True, frozen=True):
    """Read from `MISSTEP_ALERT_*`. No request can set where alerts go."""

    webhook_url: Url | None = None
    webhook_secret: Annotated[str, Meta(min_length=16)] | None = None
    slack_url: Url | None = None
    # Where people reach the console, for links.
    console_url: Url | None = None
    quiet_seconds: Annotated[float, Meta(ge=0, le=10**8)] = 3600

    def __post_init__(self) -> None:
        if self.webhook_url and not self.webhook_secret:
            raise BadRequest("MISSTEP_ALERT_WEBHOOK_URL needs MISSTEP_ALERT_WEBHOOK_SECRET, to sign with")

    @property
    def urls(self) -> dict[Channel, str]:
        urls: dict[Channel, str | None] = {"webhook": self.webhook_url, "slack": self.slack_url}
        return {channel: url for channel, url in urls.items() if url}


class Alert(Struct, kw_only=True):
    """`kind` is pattern.new, .regressed, .escalating or .many; tool.degraded, .down or .healthy; or
    check.failing or .healthy. `subject` is the pattern's id, or the name of the tool or check.
    """

    # Sorts by time, and is the same in every attempt to send it.
    id: str
    at_ns: int
    kind: str
    subject: str
    title: str
    text: str
    url: str | None = None


class Delivery(Struct, kw_only=True):
    """Kept apart from the alert, so that noting an attempt cannot bring back an erased one."""

    state: Literal["pending", "sent", "failed"] = "pending"
    attempts: int = 0
    due_ns: int = 0
    problem: str | None = None


class ListedAlert(Alert, kw_only=True):
    deliveries: dict[Channel, Delivery]


class Outbox:
    def __init__(self, store: Store) -> None:
        self.alerts = Collection(store.documents, "alerts", Alert)
        self.deliveries = Collection(store.documents, "alert_deliveries", dict[Channel, Delivery])

    def add(
        self, alerts: Sequence[Alert], cites: Mapping[str, Sequence[str]], settings: AlertSettings
    ) -> None:
        """An alert that was added before keeps its deliveries."""
        known = self.deliveries.get_many([alert.id for alert in alerts])
        self.alerts.put_many({alert.id: alert for alert in alerts}, cites)
        fresh = {channel: Delivery() for channel in settings.urls}
        self.deliveries.put_many({alert.id: fresh for alert in alerts if alert.id not in known})
        if (surplus := self.deliveries.count() - _KEPT) > 0:
            oldest = [key for key, _ in self.deliveries.items()][:surplus]
            self.alerts.delete(*oldest)
            self.deliveries.delete(*oldest)


def list_alerts(store: Store, limit: int | None = None, cursor: str | None = None) -> Page[ListedAlert]:
    """Latest first, with how sending went."""
    outbox = Outbox(store)
    deliveries = dict(outbox.deliveries.items())
    alerts = [
        ListedAlert(**asdict(alert), deliveries=deliveries.get(key, {}))
        for key, alert in outbox.alerts.items()
    ]
    return page_of(alerts[::-1], limit, cursor, f"The latest {_KEPT:,} alerts are kept.")
