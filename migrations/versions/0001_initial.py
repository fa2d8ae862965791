"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def table(name, *columns, key=("id",)):
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def required(kind, *names):
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind, *names):
    return [sa.Column(name, kind) for name in names]


def resource():
    return [*required(sa.Text, "id"), *required(sa.DateTime, "created_at")]


def product():
    return [
        *resource(),
        *required(sa.Text, "job_id", "status"),
        *optional(sa.Text, "name", "error"),
        *required(sa.JSON, "request"),
        *optional(sa.JSON, "provenance", "summary"),
    ]


def upgrade():
    table("identity", *required(sa.Text, "id", "version"))
    table("needs", *required(sa.Text, "needed_id", "noun", "id"), key=("needed_id", "noun", "id"))
    table(
        "processes",
        *required(sa.Text, "id", "machine"),
        *required(sa.BigInteger, "pid", "beats"),
        *required(sa.Boolean, "is_worker"),
    )
    table("replies", *resource(), *required(sa.Text, "request_hash"), *required(sa.JSON, "body"))
    op.create_index("ix_replies_created_at", "replies", ["created_at"])
    table(
        "keys",
        *resource(),
        *required(sa.Text, "name", "role", "secret_hash"),
        *optional(sa.DateTime, "revoked_at"),
        sa.UniqueConstraint("secret_hash", name="uq_keys_secret_hash"),
    )
    table(
        "genotypes",
        *resource(),
        *required(sa.Text, "name", "format"),
        *required(sa.BigInteger, "animals", "markers"),
        *required(sa.JSON, "warnings"),
        *optional(sa.Text, "sha256"),
    )
    table(
        "phenotypes",
        *resource(),
        *required(sa.Text, "name"),
        *required(sa.BigInteger, "animals", "records"),
        *required(sa.JSON, "columns", "warnings"),
        *optional(sa.JSON, "left_out"),
        *optional(sa.Text, "sha256"),
    )
    table("models", *product(), *optional(sa.Text, "sha256"))
    table("studies", *product())
    table("releases", *resource(), *required(sa.JSON, "history"))
    table("sign_ins", *resource(), *required(sa.Text, "key_id", "seal"))
    table(
        "jobs",
        *resource(),
        *required(sa.Text, "kind", "product_id", "status", "stage", "workflow_id"),
        *required(sa.Double, "progress"),
        *required(sa.BigInteger, "interruptions"),
        *optional(sa.Text, "error", "attempt"),
        *optional(sa.DateTime, "started_at", "ended_at"),
    )
    op.create_index("ix_jobs_status", "jobs", ["status"])
