"""Packed calls and what is computed from them alone."""
