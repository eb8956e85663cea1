"""From the values in a column to a scale."""
