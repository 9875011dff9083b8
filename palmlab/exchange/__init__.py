"""Import, conversion and export."""
