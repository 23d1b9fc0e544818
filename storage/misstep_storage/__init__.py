"""Store contracts and their back ends."""
