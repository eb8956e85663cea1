"""What to do next: which labels to act on, and which ratings and gold to collect."""
