"""The demo, synthetic studies, and the simulated operator."""
