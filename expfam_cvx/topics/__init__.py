"""The other models of the two lectures."""
