"""The error that bad input raises."""


class InputError(ValueError):
    """A text, file or option that cannot be used. The message names the cause and, where there is one, the fix."""
