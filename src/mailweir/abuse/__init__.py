"""Watching the stream of mail: campaigns, volumes and recipients."""
