"""Stable names for models, with history and rollback."""
