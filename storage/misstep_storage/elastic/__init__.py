"""The cluster's store: Elasticsearch 8 or 9, or OpenSearch."""
