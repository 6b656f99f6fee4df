"""Units, limits, gates and verdict rules, with no I/O."""
