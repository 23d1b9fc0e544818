"""Alerts on patterns, tools and the deployment's own checks, by webhook."""

from misstep_analysis.alerts.delivery import deliver_alerts
from misstep_analysis.alerts.outbox import Alert, AlertSettings, list_alerts
from misstep_analysis.alerts.raising import Condition, raise_alerts

__all__ = ["Alert", "AlertSettings", "Condition", "deliver_alerts", "list_alerts", "raise_alerts"]
