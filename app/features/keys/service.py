"""Making, finding and revoking keys. Only a key's hash is stored."""

import hashlib
import secrets

from sqlalchemy import select

from app.contracts.roles import Caller, Role
from app.features.keys.tables import Key
from app.runtime.store import rows
from app.runtime.store.store import Store
from app.runtime.store.tables import now

ENVIRONMENT = Caller("environment", Role.ADMIN)  # Whoever has HERDCAST_API_KEY.
UNKNOWN_KEY = "The key is unknown or has been revoked. Ask for a new one."


def create_key(store: Store, *, name: str, role: Role) -> tuple[Key, str]:
    """Return the row and the secret, which cannot be had again."""
    secret = f"hc_{secrets.token_urlsafe(32)}"
    key = Key.new(name=name, role=role.value, secret_hash=digest(secret))
    with store.write() as db:
        db.add(key)
    return key, secret


def revoke_key(store: Store, id: str) -> None:
    with store.write() as db:
        key = rows.get(db, Key, id)
        key.revoked_at = key.revoked_at or now()


def list_keys(store: Store) -> list[Key]:
    with store.read() as db:
        return list(db.scalars(select(Key).order_by(Key.id)))


def keys_exist(store: Store) -> bool:
    if store.settings.api_key:
        return True
    with store.engine.connect() as connection:
        return connection.scalar(select(Key.id).limit(1)) is not None


def find_caller(store: Store, secret: str) -> Caller | None:
    """Whose key this is; None if it is unknown or revoked."""
    master = store.settings.api_key
    if master and secrets.compare_digest(digest(secret), digest(master.get_secret_value())):
        return ENVIRONMENT
    with store.read() as db:
        key = db.scalar(select(Key).where(Key.secret_hash == digest(secret), Key.revoked_at.is_(None)))
    return Caller(key.id, Role(key.role)) if key else None


def digest(secret: str) -> str:
    """Our keys are 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
