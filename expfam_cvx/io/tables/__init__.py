"""Data files, read into features, labels and weights."""
