"""Everything that starts MindSpore."""
