"""A study's folder and its records."""
