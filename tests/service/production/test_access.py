"""Keys, CORS and request ids."""

import pytest
from pydantic import ValidationError

from tests.servers import LAPLACE, live_server, problem_of
from variate.service.schema.endpoints import ENDPOINTS
from variate.service.settings import Settings

MEAN = {"distribution": LAPLACE}
PAGE = "https://pages.example"


@pytest.fixture(scope="module")
def guarded():
    with live_server(api_keys="first-key, second-key", cors_origins=PAGE) as client:
        yield client


def test_every_operation_needs_a_key(guarded):
    for path in ENDPOINTS:
        problem_of(reply := guarded.post(path, json=MEAN), 401)
        assert reply.headers["www-authenticate"] == "Bearer"
    for path in ("/health/live", "/health/ready", "/metrics", "/v1/info", "/v1/distributions"):
        reply = guarded.get(path)
        assert reply.status_code == 200
        assert "first-key" not in reply.text


@pytest.mark.parametrize(
    ("authorization", "status"),
    [
        (b"Bearer first-key", 200),
        (b"bearer second-key", 200),
        (b"Bearer first", 401),
        (b"Bearer first-key, second-key", 401),
        (b"Basic first-key", 401),
        (b"first-key", 401),
        (b"Bearer", 401),
        (b"Bearer \xff", 401),
    ],
)
def test_only_a_whole_key_opens(guarded, authorization, status):
    reply = guarded.post("/v1/mean", json=MEAN, headers={b"Authorization": authorization})
    assert reply.status_code == status


def test_a_list_of_no_keys_does_not_leave_the_service_open():
    with pytest.raises(ValidationError, match="must list something"):
        Settings(api_keys=" , ")


def test_cors_is_for_the_origins_that_are_set(client, guarded):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type",
    }
    for server, origin, allowed in (
        (guarded, PAGE, PAGE),
        (guarded, "https://other.example", None),
        (client, PAGE, None),
    ):
        preflight = server.options("/v1/mean", headers=asking | {"Origin": origin})
        assert preflight.is_success == bool(allowed)
        for reply in (preflight, server.post("/v1/mean", json=MEAN, headers={"Origin": origin})):
            assert reply.headers.get("access-control-allow-origin") == allowed


def test_every_reply_has_an_id_of_its_own(client):
    replies = [client.post(path, json=MEAN) for path in ("/v1/mean", "/v1/cdf", "/nowhere")]
    replies.append(client.get("/health/live"))
    assert len({reply.headers["x-request-id"] for reply in replies}) == 4


@pytest.mark.parametrize(
    ("given", "is_kept"),
    [
        (b"trace-1.2:A_b", True),
        (b'a"b', False),
        (b"a b", False),
        (b"\xe9", False),
        (b"a" * 65, False),
    ],
)
def test_a_callers_id_is_echoed_only_if_it_is_plain(client, given, is_kept):
    reply = client.post("/v1/mean", json=MEAN, headers={b"X-Request-ID": given})
    assert (dict(reply.headers.raw)[b"x-request-id"] == given) == is_kept
