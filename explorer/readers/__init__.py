"""Files, folders and live captures, read into a `Model`."""

from explorer.readers.loading import load

__all__ = ["load"]
