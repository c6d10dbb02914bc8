"""The application: the page, its presenters, the widget and the report."""
