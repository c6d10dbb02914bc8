"""Files, folders and live captures, read into a `Model`."""

from explorer.readers.runs.loading import load

__all__ = ["load"]
