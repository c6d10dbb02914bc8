"""What the page shows, as JSON. The widget asks for it piece by piece; the report holds it all."""
