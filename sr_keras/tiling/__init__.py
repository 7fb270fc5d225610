"""Runs an image in tiles within a memory budget. NumPy only."""
