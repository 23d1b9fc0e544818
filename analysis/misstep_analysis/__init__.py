"""From stored traces to verdicts, suspects and ranked failure patterns."""
