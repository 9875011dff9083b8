"""The orientation code, and the decisions that rest on it."""
