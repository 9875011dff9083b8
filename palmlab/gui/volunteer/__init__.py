"""What the volunteer sees and hears."""
