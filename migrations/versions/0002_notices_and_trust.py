"""From 0.1.0 to 0.2.0. Codes and sentences are spelt out here, since the application's may change."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# 0.1.0's sentences about a model as a whole. Any other may name animals, and is for train keys.
CODES_FOR_ALL = {
    r"The heritability is \S+: this model cannot rank animals\. Do not select on its GEBVs\.": "cannot_rank",
    r"The validation correlation, \S+, cannot be told from 0: nothing shows that this model can rank animals\.": (
        "cannot_rank"
    ),
    r"The heritability is \S+, so the trait looks like EBVs rather than records\. Deregress .*": "looks_like_ebvs",
    r"The sampler's chains have not converged \(R-hat .*": "not_converged",
}
NOT_VALIDATED = "This model was trained without validation, so its accuracy is unknown."
NOT_CONVERGED = "The sampler of one of this model's learners had not converged. Train the model again."


def upgrade():
    add_pedigrees()
    add_herdbooks()
    add_trust()
    add_trust_to_replies()
    rewrite_summaries("models", model_summary)
    rewrite_summaries("studies", with_notices)


def add_pedigrees():
    op.create_table(
        "pedigrees",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("animals", sa.BigInteger, nullable=False),
        sa.Column("founders", sa.BigInteger, nullable=False),
        sa.Column("links_cut", sa.BigInteger, nullable=False),
        sa.Column("mean_inbreeding", sa.Double, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("sha256", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_pedigrees"),
    )


def add_herdbooks():
    op.create_table(
        "herdbooks",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("record_key", sa.JSON),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("contents", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_herdbooks"),
    )
    op.create_table(
        "batches",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("herdbook", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("set_id", sa.Text, nullable=False),
        sa.Column("set_sha256", sa.Text, nullable=False),
        sa.Column("withdrawn_at", sa.DateTime),
        sa.Column("n_new", sa.BigInteger, nullable=False),
        sa.Column("n_changed", sa.BigInteger, nullable=False),
        sa.Column("n_unchanged", sa.BigInteger, nullable=False),
        sa.Column("n_doubtful", sa.BigInteger, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("findings", sa.JSON, nullable=False),
        sa.Column("sha256", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_batches"),
    )
    op.create_index("ix_batches_herdbook", "batches", ["herdbook"])


def add_trust():
    """0.1.0 kept no uploader. A set is trusted if it is older than every predict key, or has been trained on."""
    op.add_column("genotypes", sa.Column("trusted", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute(
        """
        UPDATE genotypes SET trusted = true
        WHERE id IN (SELECT needed_id FROM needs)
        OR NOT EXISTS (SELECT 1 FROM keys WHERE keys.role = 'predict' AND keys.created_at <= genotypes.created_at)
        """
    )


def add_trust_to_replies():
    """The answers that are kept for retries."""
    replies = sa.table("replies", sa.column("id", sa.Text), sa.column("body", sa.JSON))
    connection = op.get_bind()
    trusted = set(connection.scalars(sa.text("SELECT id FROM genotypes WHERE trusted")))
    for id, body in connection.execute(sa.select(replies)).all():
        if "markers" in body:
            body["trusted"] = body["id"] in trusted
            connection.execute(sa.update(replies).where(replies.c.id == id).values(body=body))


def rewrite_summaries(name, rewrite):
    table = sa.table(name, sa.column("id", sa.Text), sa.column("summary", sa.JSON))
    connection = op.get_bind()
    for id in connection.scalars(sa.select(table.c.id)).all():
        summary = connection.scalar(sa.select(table.c.summary).where(table.c.id == id))
        if summary:
            connection.execute(sa.update(table).where(table.c.id == id).values(summary=rewrite(summary)))


def with_notices(summary):
    notices = [notice(text) for text in summary.pop("warnings")]
    return summary | {"notices": notices}


def model_summary(summary):
    summary = with_notices(summary)
    if summary["validation"] is None:
        summary["notices"].append({"code": "not_validated", "text": NOT_VALIDATED, "role": "predict"})
    if has_unconverged(summary["details"]) and all(item["code"] != "not_converged" for item in summary["notices"]):
        summary["notices"].append({"code": "not_converged", "text": NOT_CONVERGED, "role": "predict"})
    if summary["method"] != "gblup":
        summary["reliability_method"] = "approximate"
    return summary


def has_unconverged(details):
    """`auto` dropped its learners' warnings, but kept their details."""
    return details.get("converged") is False or any(map(has_unconverged, details.get("learners", [])))


def notice(text):
    for pattern, code in CODES_FOR_ALL.items():
        if re.fullmatch(pattern, text):
            return {"code": code, "text": text, "role": "predict"}
    return {"code": "other", "text": text, "role": "train"}
