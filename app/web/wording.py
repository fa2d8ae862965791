"""The services' sentences name the API's fields. On a page, they name the page's."""

import re

# The templates label their fields from here, so that a message and its field cannot drift apart.
LABELS = {
    "base": "Base",
    "base.born": "Base year",
    "better": "Which end is good",
    "born_from": "Born from",
    "born_to": "Born up to",
    "column": "Column of dates",
    "columns": "Column names",
    "covariates": "Covariate",
    "day_first": "Order of dates",
    "decimal": "Decimal mark",
    "fixed": "Fixed effect",
    "force": "Switch even if the model is not fit",
    "format": "Format",
    "helper_traits": "Helper trait",
    "id_column": "ID column",
    "method": "Method",
    "missing": "Codes for missing",
    "monoecious": "One parent may be sire and dam",
    "name": "Name",
    "qc": "Quality control",
    "qc.min_animal_call_rate": "Least call rate of an animal",
    "qc.min_maf": "Least allele frequency",
    "qc.min_marker_call_rate": "Least call rate of a marker",
    "random": "Random effect",
    "record_key": "Record key",
    "sheet": "Sheet",
    "top": "Keep the best",
    "trait": "Trait",
    "validation.forward.cutoff": "Test from",
    "weight": "Record weight",
}
PHRASES = {
    "set `force` to true; on the command line, add --force": "tick `force`",
    "Set `day_first` to true or false": "Choose the `day_first`",
    "`monoecious` set to false": "`monoecious` set to no",
    "Give `better` as higher or lower, here or when you train": "Choose `better`",
    "No file was sent. Attach it in the field `file`; with curl, -F file=@PATH": "Choose a file first",
    "No route has this address and method. The routes are listed at /docs": "There is no such page",
    "Input should be a valid integer, unable to parse string as an integer": "write a whole number",
    "Input should be": "it should be",
    "qc.min_animal_call_rate.": "`qc.min_animal_call_rate`.",
    "the limits in qc.": "the limits in `qc`.",
}
QUOTED = re.compile(r"`([^`]{1,40})`")
INVALID_FIELD = re.compile(r"(?:^|(?<=\. ))([a-z_.]+): ")


def for_people(text: str) -> str:
    for phrase, plainer in PHRASES.items():
        text = text.replace(phrase, plainer)
    text = INVALID_FIELD.sub(lambda found: f"`{found[1]}`: " if found[1] in LABELS else found[0], text)
    return QUOTED.sub(lambda found: f"“{LABELS.get(found[1], found[1])}”", text)
