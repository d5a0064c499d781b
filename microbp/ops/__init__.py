"""The operations beyond the engine's table, with their derivative rules: one file for a topic."""
