"""From a rig file to opened devices: the only place that knows real from simulated."""
