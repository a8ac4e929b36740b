"""Reading: bytes in, a `Message` out, with no input or output of its own."""

from mailweir.message.addresses import Address
from mailweir.message.model import Attachment, Link, Markup, Message
from mailweir.message.reader import read_message

__all__ = ["Address", "Attachment", "Link", "Markup", "Message", "read_message"]
