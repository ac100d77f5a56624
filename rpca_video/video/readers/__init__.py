"""One reader for each way of storing frames."""
