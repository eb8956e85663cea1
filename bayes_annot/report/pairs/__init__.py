"""The summary and the report of a fit of comparisons."""
