"""True masks and backgrounds, and scores against them."""
