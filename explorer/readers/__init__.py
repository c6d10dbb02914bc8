"""Files, folders and live captures, read into a Model."""
