"""Which rows an answer rests on, and which it could do without."""
