"""Pages for people: one for each result, and an index of a batch."""
