"""Choosing a subset's size, and its method, on rows that no search has seen."""
