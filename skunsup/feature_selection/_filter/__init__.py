"""Selection by a criterion that needs no model."""
