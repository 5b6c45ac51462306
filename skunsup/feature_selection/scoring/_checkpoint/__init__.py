"""Scores kept on disk, so that a search can resume."""
