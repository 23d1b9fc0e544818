"""The step graph, and read-only Cypher over it. It can always be made again from the store."""
