"""Plumbing that the public packages share."""
