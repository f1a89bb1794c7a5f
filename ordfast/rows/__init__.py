"""A prediction as a row, and the one schema of the columns."""
