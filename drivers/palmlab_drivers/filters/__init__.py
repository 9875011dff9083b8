"""Tunable filters."""
