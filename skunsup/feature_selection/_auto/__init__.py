"""AutoSelector: several rankings of the columns, and one choice among their leading ones."""
