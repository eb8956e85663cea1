"""The one way from a fit to a number with its interval, which every table about the population takes."""
