"""Kernel compilation, threads, resource limits, and the numerics that several layers share."""
