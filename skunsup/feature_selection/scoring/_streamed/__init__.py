"""Linear models on a table that is too large to copy, which is read in blocks of rows."""
