"""The scorers that cross-validate: by refits, or from a model family's statistics."""
