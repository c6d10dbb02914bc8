"""Reads MindSpore's debug log."""
