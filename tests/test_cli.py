import os

import pytest

from variate import cli


@pytest.fixture
def served(monkeypatch):
    options = {}
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(cli.uvicorn, "run", lambda app, **given: options.update(given))
    monkeypatch.setattr(cli, "_supervise", lambda config: options.update(vars(config)))
    monkeypatch.setattr(cli.uvicorn.Config, "configure_logging", lambda config: None)
    return options


def test_serve_listens_on_loopback_by_default(served):
    cli.main(["serve"])
    assert (served["host"], served["port"], served["workers"]) == ("127.0.0.1", 8000, 1)


def test_connections_outlast_a_balancers_idle_time_and_have_a_greatest_age(served):
    cli.main(["serve"])
    assert 60 < served["timeout_keep_alive"] < served["limit_connection_max_age"]
    os.environ.update(VARIATE_KEEP_ALIVE_SECONDS="620", VARIATE_MAX_CONNECTION_SECONDS="9")
    cli.main(["serve"])
    assert (served["timeout_keep_alive"], served["limit_connection_max_age"]) == (620, 9)


def test_options_outrank_variables(served):
    os.environ.update(VARIATE_PORT="9000", VARIATE_WORKERS="3")
    cli.main(["serve", "--port", "9001"])
    assert (served["port"], served["workers"]) == (9001, 3)


def test_a_bad_setting_is_named(served):
    with pytest.raises(SystemExit, match="VARIATE_WORKERS"):
        cli.main(["serve", "--workers", "0"])
