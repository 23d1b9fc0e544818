"""Replaces personal data and secrets with keyed placeholders, in the SDK and on the server alike."""

from misstep.redaction.redactor import PLACEHOLDER, Redactor, Rule

__all__ = ["PLACEHOLDER", "Redactor", "Rule"]
