"""Refusals that belong to the service. Those about data are in `app.core.errors`."""


class ServiceError(Exception):
    """The message names the cause and what to do, and reaches the user as it is."""

    exit_code = 1  # Of the command that it ends.


class KeyRequiredError(ServiceError):
    """The request has no valid key."""


class ForbiddenError(ServiceError):
    """The caller may not do this."""


class NotFoundError(ServiceError):
    """There is no such resource."""


class ConflictError(ServiceError):
    """The resource's present state does not allow this."""


class BusyError(ServiceError):
    """A limit on simultaneous work is reached; the same request may succeed later."""


class StorageError(ServiceError):
    """The database or the data directory is not fit for use."""
