"""Refusals. A message names the cause, the place and what to do, and reaches the user as it is."""


class InputError(ValueError):
    """The data or the request cannot be used as given."""


class TooLargeError(InputError):
    """The input is past a stated limit of bytes."""
