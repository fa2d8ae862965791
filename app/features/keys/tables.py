from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.runtime.store.tables import Resource


class Key(Resource):
    """A revoked key keeps its row, so that revoking the last one does not open the service."""

    __tablename__ = "keys"
    noun = "key"
    prefix = "key"

    name: Mapped[str]
    role: Mapped[str]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[datetime | None]


class SignIn(Resource):
    """A browser's cookie. `id` is the token's hash, and `seal` ties the token to the key's secret at that time."""

    __tablename__ = "sign_ins"
    noun = "sign-in"

    key_id: Mapped[str]
    seal: Mapped[str]
