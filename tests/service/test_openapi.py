"""Schemathesis, from the server's own OpenAPI document."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.service.wire import FRAMES, Remote, http, raw

CHECKS = [not_a_server_error, response_schema_conformance, status_code_conformance]


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_no_request_gets_a_500_or_an_undocumented_answer(start_server, mode):
    server = start_server()
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) >= 15
    for operation in operations:
        takes_json = any(body.media_type == "application/json" for body in operation.body)
        if takes_json or mode is GenerationMode.POSITIVE:  # any bytes are a valid binary body
            exercise(server, operation, mode)


def exercise(server, operation, mode):
    remote = Remote.create(server)
    remote.post_frame(raw(FRAMES[0]))

    @settings(
        derandomize=True,
        deadline=None,
        max_examples=15,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), st.booleans())
    def call(case, invented):
        if not invented:  # an invented id stops at 404, and would test nothing further
            real = {"session_id": remote.id, "target": 0}
            case.path_parameters = {name: real[name] for name in case.path_parameters or {}}
        case.call_and_validate(checks=CHECKS, timeout=120)

    call()
    http.delete(remote.url)
