"""Wire formats as bytes in and values out. The fronts own the sockets and the clock."""

from mailweir.errors import MailweirError


class ProtocolError(MailweirError):
    """The peer broke the protocol. The text never quotes what it sent, which could be mail."""
