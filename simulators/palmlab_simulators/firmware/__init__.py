"""Simulated serial instruments, bytes in and bytes out, and the cables that reach them."""
