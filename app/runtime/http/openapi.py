"""What FastAPI cannot see for itself: the key, each route's role, and the form of errors."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI

from app.runtime.http.access import Rule
from app.runtime.http.problems import MEDIA_TYPE, Problem

DESCRIPTION = """
Genomic prediction: upload genotypes and phenotypes, train a model, and get breeding values (GEBVs) for new animals.

1. `POST /v1/genotypes`, `POST /v1/phenotypes` and, if you have one, `POST /v1/pedigrees` each answer with an `id`.
2. `POST /v1/models` takes those IDs and the name of a trait.
3. `GET /v1/jobs/{id}?wait=60` waits for the training, and `GET /v1/models/{id}` tells how accurate the model is.
4. `POST /v1/models/{id}/predictions` scores the animals in a file.

If the service has keys, give yours under **Authorize**.
"""


def describe(app: FastAPI, rules: Sequence[Rule]) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema is None:
            app.openapi_schema = _complete(generate(), rules)
        return app.openapi_schema

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(document: dict[str, Any], rules: Sequence[Rule]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = Problem.model_json_schema(mode="serialization")
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for rule in rules:
        operation = document["paths"].get(rule.path, {}).get(rule.method.lower())
        if operation is None:
            continue
        operation["responses"].pop("422", None)
        operation["responses"]["4XX"] = {"description": "Refused; `detail` says why.", "content": content}
        operation["responses"]["5XX"] = {"description": "The service could not do it.", "content": content}
        if rule.role is not None:
            operation["security"] = [{"key": []}]
            operation["description"] = f"{operation.get('description', '')}\n\nRole: `{rule.role}`."
    return document
