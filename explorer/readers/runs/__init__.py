"""Finds the files of one run of the compiler, and puts them together as one model."""
