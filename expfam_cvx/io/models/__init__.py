"""Model files: a fitted function, or a solution with its problem. They hold no code."""
