"""Cluster ingest: the API writes to Kafka, and workers carry steps on to the store and the graph."""
