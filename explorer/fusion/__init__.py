"""MindSpore's fusion passes. Each records its decisions; none does I/O."""
