"""Lamp supplies."""
