"""The columns of predictions in a spreadsheet, from the API and from the command line alike."""

CSV_COLUMNS = ("animal_id", "gebv", "reliability", "coverage", "flags", "reason", "model")
