"""Request ids, metrics, logs and traces."""
