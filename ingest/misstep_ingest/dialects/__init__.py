"""Maps the attribute conventions of agent frameworks onto the trace model, one span at a time."""
