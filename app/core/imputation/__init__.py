"""The calls that a sparser chip lacks."""
