"""Reads the tables that profilers write."""
