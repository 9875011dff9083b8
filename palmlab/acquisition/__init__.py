"""From a plan and devices to frames."""
