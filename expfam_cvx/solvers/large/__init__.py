"""Decomposition and shrinking for large hinge losses. Importing it loads Numba."""
