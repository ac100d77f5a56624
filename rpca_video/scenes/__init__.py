"""Which frames show which view."""
