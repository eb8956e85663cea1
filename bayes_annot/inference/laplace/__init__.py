"""The normal approximation at the posterior mode."""
