"""Metrics for a whole batch of models at once."""
