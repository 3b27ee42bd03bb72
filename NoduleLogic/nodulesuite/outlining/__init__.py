"""A point in, an outline out."""
