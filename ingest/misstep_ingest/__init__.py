"""From files and requests to validated, redacted steps in a store."""
