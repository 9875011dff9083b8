"""Bytes to and from an instrument, and matching its replies to our queries."""
