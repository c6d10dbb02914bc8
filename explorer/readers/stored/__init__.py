"""Reads the files that Fusion Explorer itself stores."""
