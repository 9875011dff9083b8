"""Drivers for filters, cameras and lamp supplies."""
