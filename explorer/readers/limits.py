"""How much input is accepted. Each limit is well above real use, and input past it is refused."""

MB = 2**20

MODEL_OPS = 1_000_000
CLUSTER_OPS = 200_000
DUMP_BYTES = 4096 * MB
LOG_BYTES = 65536 * MB
SPLITTER_LOG_BYTES = 512 * MB
"""Of the lines that are kept from a log."""
JSON_BYTES = 128 * MB
LINE_CHARACTERS = 32 * MB
NODE_LINES = 10_000
"""That a dump spends on one node."""
NESTING = 64
"""Of JSON, and of the tuples in a dump."""
RANK = 64
FOLDER_FILES = 200_000
ARCHIVE_BYTES = 16384 * MB
ARCHIVE_RATIO = 5000
"""The dumps of one graph hardly differ, so xz packs a run into a thousandth."""
ARCHIVE_RATIO_FROM = 64 * MB
GZIP_RATIO = 200
"""Bytes unpacked for each packed byte. Real dumps and logs stay under 70."""
GZIP_RATIO_FROM = 8 * MB
"""Up to this size, any ratio is harmless."""
