"""Residual feed intake, a trait that is derived from weekly records."""
