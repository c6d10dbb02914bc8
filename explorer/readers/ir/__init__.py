"""Reads the `.ir` dumps that MindSpore writes, and DVM's dump in the same syntax."""
