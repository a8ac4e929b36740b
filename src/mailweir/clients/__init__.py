"""Clients of the servers that checks ask. Every wait has a deadline."""
