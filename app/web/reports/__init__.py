"""Self-contained HTML reports on models and studies."""
