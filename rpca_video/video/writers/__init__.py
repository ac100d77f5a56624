"""One sink for each output format, and the thread that feeds it."""
