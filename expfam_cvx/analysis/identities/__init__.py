"""Identities between different objectives, and the slides' bounds, checked on data."""

from expfam_cvx.analysis.identities.checking import Identities, Identity, identities

__all__ = ["Identities", "Identity", "identities"]
