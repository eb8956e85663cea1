"""Files and frames become `Ratings`."""
