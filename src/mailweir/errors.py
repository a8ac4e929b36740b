"""Faults that a user can put right. Each message names the place, the cause and the fix."""


class MailweirError(Exception):
    """Shown as one line, without a traceback."""


class ConfigError(MailweirError):
    """The settings cannot be used."""


class ModelError(MailweirError):
    """A model file cannot be read or written."""
