"""Algorithms that several packages share."""
