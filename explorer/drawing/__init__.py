"""Layout, DOT and charts."""
