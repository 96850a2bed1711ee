"""Judge an answer that was found elsewhere."""
