"""What all routes share: encoding, errors and access."""
