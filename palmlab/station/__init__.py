"""The rig at work: the lamp guard, captures, calibration, live identification and replay."""
