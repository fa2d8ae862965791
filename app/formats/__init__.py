"""Readers: a user's file in, the core's types out."""
