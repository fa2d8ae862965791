"""The page at /, and the templates that it shares with the reports."""
