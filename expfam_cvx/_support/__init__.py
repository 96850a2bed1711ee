"""Plumbing that knows nothing of kernels or objectives."""
