"""From an input to its result: open, separate, measure, write, report."""
