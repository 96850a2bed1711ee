"""Questions about a problem or its solution."""
