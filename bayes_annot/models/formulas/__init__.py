"""Formulas over the facts by item or by annotator: their syntax, their functions, and the terms that they give."""
