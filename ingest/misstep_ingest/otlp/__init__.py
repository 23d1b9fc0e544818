"""OpenTelemetry's trace protocol: its two encodings, decoded to one kind of span."""
