"""From an approximate answer to the optimum, to its last digits."""
