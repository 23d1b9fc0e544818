"""Takes finished steps to the server: queue, redact, batch, send, and spool what could not be sent."""
