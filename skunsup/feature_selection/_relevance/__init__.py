"""Relevance in the sense of Kohavi and John (1997)."""
