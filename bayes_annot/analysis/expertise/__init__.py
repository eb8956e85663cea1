"""Questions for a fit with features."""
