"""Folds, accuracy and studies."""
