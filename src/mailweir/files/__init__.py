"""What attached files are and hold, by their bytes. Nothing is written to disk or run."""
