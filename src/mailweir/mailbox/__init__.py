"""Messages in files and folders."""
