"""Validation: its folds, and accuracy on them."""
