"""Cypher without a server: queries are translated for Ladybug, and run in a child process."""
