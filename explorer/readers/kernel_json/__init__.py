"""Reads the JSON that MindSpore gives to its kernel compilers."""
