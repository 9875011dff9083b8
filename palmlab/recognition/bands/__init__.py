"""The band study: which bands, and how many."""
