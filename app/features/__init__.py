"""What the service does, one package a feature. pyproject.toml states the order in which they may import."""
