"""Simulated firmware, sensors and scenes that sit under the real drivers."""
