"""Each module lists its click commands in `COMMANDS`, and imports what is slow inside them."""
