"""Pixels that were not observed: finding them, filling them and reporting on them."""
