"""PDF: its objects, what it does when opened, and what it links to."""
