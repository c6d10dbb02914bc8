"""The splitter that MindSpore uses on GPU, where it is written in Python."""
