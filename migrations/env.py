"""Alembic's entry point. `app.runtime.store.upgrade` passes in a connection, inside a transaction.

To change the schema, add a file to versions/ in the manner of the first; a test compares the result with the tables.
On SQLite, `op.batch_alter_table` drops and remakes the table, which deletes the children of cascading foreign keys.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
