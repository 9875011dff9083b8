"""Work in other processes, and the log."""
