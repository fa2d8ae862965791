"""Browsers swap a key for a cookie: a random token that lasts only while that key does, and never holds it."""

import secrets
from datetime import timedelta

from sqlalchemy import delete

from app.contracts.errors import KeyRequiredError
from app.contracts.roles import Caller, Role
from app.features.keys.service import ENVIRONMENT, UNKNOWN_KEY, digest, find_caller
from app.features.keys.tables import Key, SignIn
from app.runtime.store.store import Store
from app.runtime.store.tables import now

COOKIE = "herdcast_sign_in"
LIFETIME = timedelta(hours=12)


def sign_in(store: Store, secret: str) -> str:
    """Return the cookie's token."""
    caller = find_caller(store, secret)
    if caller is None:
        raise KeyRequiredError(UNKNOWN_KEY)
    token = secrets.token_urlsafe(32)
    with store.write() as db:
        db.execute(delete(SignIn).where(SignIn.created_at < now() - LIFETIME))
        db.add(SignIn(id=digest(token), key_id=caller.key_id, seal=digest(token + digest(secret))))
    return token


def sign_out(store: Store, token: str) -> None:
    with store.write() as db:
        db.execute(delete(SignIn).where(SignIn.id == digest(token)))


def signed_in_caller(store: Store, token: str) -> Caller:
    master = store.settings.api_key
    with store.read() as db:
        row = db.get(SignIn, digest(token))
        key = db.get(Key, row.key_id) if row else None
    if row and row.created_at > now() - LIFETIME:
        if key and key.revoked_at is None:
            return Caller(key.id, Role(key.role))
        if master and secrets.compare_digest(row.seal, digest(token + digest(master.get_secret_value()))):
            return ENVIRONMENT
    raise KeyRequiredError("The sign-in has ended, or its key has been revoked. Sign in again.")
