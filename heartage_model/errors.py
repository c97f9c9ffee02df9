"""The error that bad input raises. Its messages are written for users."""


class InputError(ValueError):
    """A table, model file or option that cannot be used."""
