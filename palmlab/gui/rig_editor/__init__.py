"""The parts of the rig editor: a form for each device, and the console."""
