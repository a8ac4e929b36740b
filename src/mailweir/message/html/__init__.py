"""What a browser would show of an HTML document, and where it links."""

from mailweir.message.html.walk import Page, Target, read_page

__all__ = ["Page", "Target", "read_page"]
