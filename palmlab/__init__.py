"""Capture, recognition and band selection for a hyperspectral palm imaging lab."""
