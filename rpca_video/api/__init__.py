"""The library: `rv.separate` and `rv.OnlineSeparator`."""
