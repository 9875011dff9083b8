"""The matchers, and the registry that finds them by name."""
