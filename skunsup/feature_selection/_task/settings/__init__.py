"""Parameters that refer to columns, and how they follow a subset."""
