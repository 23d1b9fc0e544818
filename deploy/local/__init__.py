"""Runs the cluster's real servers on loopback, without Docker. See `python -m deploy.local --help`."""
