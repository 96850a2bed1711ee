"""Model files: a solution with its problem, and no code."""
