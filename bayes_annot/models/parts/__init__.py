"""What models are made of: truth, states, link, response and hierarchy."""
