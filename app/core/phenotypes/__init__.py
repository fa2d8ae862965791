"""Trait tables and the records drawn from them."""
