"""schemathesis, against the service's own description. TEST_EXAMPLES sets how many requests each route gets."""

import os
import re

import hypothesis
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.core.simulation import simulate_programme
from tests.harness import (
    genotypes_csv,
    inline_json,
    ok,
    phenotypes_csv,
    train,
    upload,
    upload_herd,
    upload_programme,
    weekly_csv,
)

PEDIGREE = b"id,sire,dam,born\na,s,d,2020\nb,a,d,\nc,c,d,2021-03-04\n"
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_every_route_answers_a_sound_request_as_described(client, herd):
    """Generated requests are mostly refused, so they say little about the answers that matter."""
    schema, answers = schemathesis.openapi.from_dict(ok(client.get("/openapi.json"))), []
    client.event_hooks["response"].append(answers.append)
    data = upload_herd(client, herd)
    old, new = train(client, data), train(client, data, better="higher", validation={"scheme": "none"})
    study = train(client, data, "/v1/studies", kind="comparison", methods=["gblup", "krr"])
    job, stored = ok(client.get(f"/v1/models/{old}"))["job_id"], {"genotypes": data["genotypes"][0]}
    calves = inline_json(herd.genotypes, [1, 2])
    calves["animals"][0]["calls"] = [None] * len(calves["markers"])
    weekly = upload(client, "phenotypes", weekly_csv())
    client.post(f"/v1/phenotypes/{weekly}/residual-feed-intake", json={"intake": "dmi"})
    for model in (old, new):
        client.put("/v1/releases/gain", json={"model": model})
    client.post(f"/v1/models/{old}/predictions", json=calves)
    client.post("/v1/releases/gain/predictions", files={"file": ("calves.csv", genotypes_csv(herd.genotypes))})
    client.post("/v1/rankings", json=stored | {"weights": {"gain": 2}})
    client.post("/v1/comparisons", json=stored | {"old": old, "new": "gain"})
    client.post("/v1/releases/gain/rollback")
    client.post(f"/v1/jobs/{job}/cancel")
    for model in (old, new):
        client.get(f"/v1/models/{model}")

    ids = {"releases": "gain", "jobs": job, "studies": study, "models": new} | stored | {"phenotypes": weekly}
    whole_herd = upload_programme(client, simulate_programme(400, 100, 200))
    ids |= {"pedigrees": upload(client, "pedigrees", PEDIGREE), "models": train(client, whole_herd)}
    book = "/v1/herdbooks/farm"
    client.put(book, json={})
    client.post(f"{book}/genotypes", json={"id": stored["genotypes"]})
    client.post(f"{book}/phenotypes", files={"file": ("records.csv", phenotypes_csv(herd))})
    batch = ok(client.post(f"{book}/pedigrees", files={"file": ("pedigree.csv", PEDIGREE)}))["id"]
    client.post(f"{book}/batches/{batch}/withdraw")
    client.put("/v1/releases/farm", json={"model": train(client, {"herdbook": "farm", "trait": "gain"})})
    client.post("/v1/releases/farm/retrain")
    client.post(f"{book}/retrain")
    client.get(f"{book}/batches/{batch}")
    client.get(f"{book}/animals/{herd.genotypes.animals[0]}")
    ids["herdbooks"] = ok(client.put("/v1/herdbooks/empty", json={}))["id"]
    operations = [found.ok() for found in schema.get_all_operations()]
    for operation in (one for one in operations if one.method == "get" and one.path.count("{") < 2):
        client.get(re.sub(r"^/v1/(\w+)/\{\w+}", lambda found: f"/v1/{found[1]}/{ids[found[1]]}", operation.path))
    for kind, id in (ids | {"genotypes": upload(client, "genotypes", b"id,a\nx,1\n")}).items():
        client.delete(f"/v1/{kind}/{id}")

    answered = set()
    for answer in answers:
        assert answer.is_success, answer.text
        operation = schema.find_operation_by_path(answer.request.method, answer.url.path)
        operation.Case(path_parameters={"id": "x", "name": "x", "animal_id": "x"}).validate_response(
            answer, checks=CHECKS
        )
        answered.add(operation.label)
    assert answered == {operation.label for operation in operations}


def test_no_request_gets_a_500_or_an_answer_outside_the_schema(server, herd):
    client = server.client
    data = upload_herd(client, herd)
    ids = {"genotypes": data["genotypes"][0], "phenotypes": data["phenotypes"], "models": train(client, data)}
    ids["studies"] = train(client, data, "/v1/studies", kind="comparison", methods=["gblup", "krr"])
    ids["jobs"] = ok(client.get(f"/v1/models/{ids['models']}"))["job_id"]
    ids["pedigrees"] = upload(client, "pedigrees", PEDIGREE)
    ok(client.put("/v1/herdbooks/fuzzed", json={}))
    ids["herdbooks"] = ok(client.post("/v1/herdbooks/fuzzed/pedigrees", json={"id": ids["pedigrees"]}))["id"]
    named = {"model": ids["models"], "old": "fuzzed", "new": ids["models"], "release": "fuzzed"}
    ok(client.put("/v1/releases/fuzzed", json={"model": ids["models"]}))
    schema = schemathesis.openapi.from_dict(ok(client.get("/openapi.json")))
    operations = sorted((found.ok() for found in schema.get_all_operations()), key=lambda one: one.method == "delete")
    assert len(operations) > 25
    n_examples = int(os.environ.get("TEST_EXAMPLES", "4"))

    for operation in operations:
        cases = hypothesis.strategies.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

        @hypothesis.settings(
            max_examples=n_examples,
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
            phases=[hypothesis.Phase.generate],
        )
        @hypothesis.given(cases, hypothesis.strategies.booleans())
        def check(case, made_up):
            # Made-up IDs reach only the 404s, so the other requests get real ones.
            if not made_up:
                if "id" in (case.path_parameters or {}):
                    case.path_parameters["id"] = ids[case.path.split("/")[2]]
                if "name" in (case.path_parameters or {}):
                    case.path_parameters["name"] = "fuzzed"
                if isinstance(case.body, dict):
                    real = (
                        data if case.path in ("/v1/models", "/v1/studies") else named | {"genotypes": ids["genotypes"]}
                    )
                    case.body.update({name: value for name, value in real.items() if name in case.body})
            response = case.call_and_validate(base_url=server.url, checks=CHECKS, timeout=600)
            if response.status_code == 202:
                for accepted in response.json().get("items", [response.json()]):  # Retraining may start several.
                    client.post(f"/v1/jobs/{accepted['job_id']}/cancel")

        check()
