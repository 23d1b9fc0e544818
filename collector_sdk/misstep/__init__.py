"""Record what LLM agents do, so that Misstep can say where they fail."""
