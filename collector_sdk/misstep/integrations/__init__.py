"""Adapters for agent frameworks and model clients. Each imports its library only when it is imported."""
