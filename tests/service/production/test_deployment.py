"""The files that deploy the service agree with its settings."""

import re

import yaml

from tests.servers import ROOT
from variate.service.settings import Settings

FILES = [ROOT / "Dockerfile", ROOT / "compose.yaml", *ROOT.glob("deploy/**/*.*")]


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


def test_every_variable_is_a_setting():
    names = {name for file in FILES for name in re.findall(r"VARIATE_(\w+)", file.read_text())}
    assert {name.lower() for name in names} < Settings.model_fields.keys()


def test_compose_stays_on_loopback_and_waits_for_the_drain():
    settings = Settings()
    for service in load("compose.yaml")["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert service["read_only"]
        seconds = int(service["stop_grace_period"].removesuffix("s"))
        assert seconds > settings.drain_seconds + settings.grace_seconds


def test_kubernetes_probes_real_paths_and_waits_for_the_drain(client):
    pod = load("deploy/kubernetes/deployment.yaml")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    for kind in ("startup", "liveness", "readiness"):
        assert client.get(container[f"{kind}Probe"]["httpGet"]["path"]).status_code == 200
    waits = [int(entry["value"]) for entry in container["env"] if "SECONDS" in entry["name"]]
    assert pod["terminationGracePeriodSeconds"] > sum(waits)
