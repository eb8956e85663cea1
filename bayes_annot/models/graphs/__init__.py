"""What the models' pages of PyMC share. Each page itself is the `graph.py` in its model's folder."""
