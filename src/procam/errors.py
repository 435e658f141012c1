"""Errors that a user can fix."""


class ProcamError(Exception):
    """Bad input or a broken installation. The message is one line: the cause, then the fix."""
