"""A typed client for the HTTP API. It imports neither the server nor numpy."""

from app.client.api import Client
from app.client.transport import ApiError, JobError, UnreachableError

__all__ = ["ApiError", "Client", "JobError", "UnreachableError"]
