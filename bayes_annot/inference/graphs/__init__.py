"""Inference on a PyMC graph, whether it is one of our pages or the user's own."""
