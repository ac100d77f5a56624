"""Compiled kernels, linear algebra and threads."""
