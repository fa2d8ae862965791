"""schemathesis, against the service's own description. TEST_EXAMPLES sets how many requests each route gets."""

import os

import hypothesis
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.harness import ok, train, upload_herd

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_no_request_gets_a_500_or_an_answer_outside_the_schema(server, herd):
    client = server.client
    data = upload_herd(client, herd)
    ids = {"genotypes": data["genotypes"][0], "phenotypes": data["phenotypes"], "models": train(client, data)}
    ids["studies"] = train(client, data, "/v1/studies", kind="comparison", methods=["gblup", "krr"])
    ids["jobs"] = ok(client.get(f"/v1/models/{ids['models']}"))["job_id"]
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
                client.post(f"/v1/jobs/{response.json()['job_id']}/cancel")

        check()
