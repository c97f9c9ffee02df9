"""The error that bad input raises. Its messages are written for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A table, model file or option that cannot be used."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
