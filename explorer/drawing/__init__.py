"""DOT, layout, charts and the HTML report."""
