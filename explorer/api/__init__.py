"""The classes and functions that `import explorer` offers."""
