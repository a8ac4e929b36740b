"""Acting on the stream: each account against its own history, and networks that guess addresses."""
