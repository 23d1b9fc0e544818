"""A small customer-service app with a scripted model and seeded faults, recorded by the real SDK."""
