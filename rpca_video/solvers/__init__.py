"""Matrix decompositions. No frames and no paths."""
