"""Many inputs: finding them, naming their results, and running them side by side."""
