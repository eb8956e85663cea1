"""`Ratings`, their scale, and their ids."""
