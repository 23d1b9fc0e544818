"""Groups failures by clustering their distinct signatures."""
