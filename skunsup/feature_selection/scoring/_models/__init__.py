"""The model families, one in each module."""
