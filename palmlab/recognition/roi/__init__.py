"""The region of interest: finding it in a hand, following it through a sweep, and cutting it out."""
