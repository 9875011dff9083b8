"""A synthetic hand: its anatomy, the optics of its skin, and copies of it."""
