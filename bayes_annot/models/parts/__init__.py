"""What the fast path of a model is made of: states, a response, a link to the truth, and their priors."""
