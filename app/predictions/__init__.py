"""GEBVs for new animals."""
