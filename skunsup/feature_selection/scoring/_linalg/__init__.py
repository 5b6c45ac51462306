"""Least squares on subsets of columns, and its updates."""
