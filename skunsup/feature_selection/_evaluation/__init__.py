"""Judging a selector on rows that it has not seen."""
