"""Each example, and each generated client, calls a live server that wants a key."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import live_server
from tests.toolchains import program

ROOT = Path(__file__).parents[1]
KEY = "sesame"
# The generated Python and TypeScript clients make the same calls: an infinite result, a nested
# distribution, a fit whose answer goes into the next request, and a problem.
CLIENT_LINES = [
    "cdf: 0.8192, derivative: -0.0341",
    "has the mean 3.0000",
    "422 /distribution/rate",
]
# So do the Go and Java ones. The three fits have what those languages could misread: parameters
# that other families share, a null standard error, and a count.
STATIC_CLIENT_LINES = [
    "tail: 2.753624e-89",
    "outside the support: -Infinity",
    "derivative in scale: 0.5",
    "the seed repeats the draw: true",
    "the fitted normal has the median 3.0000",
    "the fitted pareto has the median 1.8607",
    "the fitted binomial has the median 3.0000",
    "422 /distribution/rate",
]
DEBIAN_JARS = [
    f"/usr/share/java/{name}.jar"
    for name in (
        *("jackson-annotations", "jackson-core", "jackson-databind"),
        *("jakarta-annotation-api", "httpcore", "httpmime"),
    )
]


@pytest.fixture(scope="module")
def run():
    with live_server(api_keys=KEY) as server:
        variables = os.environ | {"VARIATE_URL": str(server.base_url), "VARIATE_API_KEY": KEY}

        def printed_by(*command, folder="."):
            place = ROOT / "examples" / folder
            done = subprocess.run(
                command, cwd=place, env=variables, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        yield printed_by


def assert_shows(printed, *parts):
    assert [part for part in parts if part not in printed] == [], printed


def test_curl(run):
    program("curl")
    parts = ['["-Infinity",-1.67397', '"seed":7', '"result":2.0', '"rate":2.0', "mean alpha?"]
    assert_shows(run("bash", "curl.sh"), *parts)


def test_polars(run):
    assert_shows(run(sys.executable, "dataframe.py"), "'loc': 4.03", "null", "the rarest: /export")


def findings(run, script):
    return dict(line.split(": ") for line in run(sys.executable, script).splitlines())


def test_a_layer_is_priced_and_a_rare_loss_is_bounded(run):
    found = map(float, findings(run, "price_a_layer.py").values())
    rare, lower, upper, true_rare, price, error, truth = found
    assert lower < true_rare < upper
    assert upper - rare > 1.5 * (rare - lower)
    assert abs(price - truth) < 2 * error < truth


def test_the_stuck_request_is_the_most_surprising(run):
    found = findings(run, "score_latencies.py")
    assert float(found.pop("its log_sf")) < -745
    # One row in a hundred has no timing, and one in 500 is of the endpoint that has no fit.
    assert 100 < int(found.pop("without a score")) < 140
    assert found == {
        "endpoints": "500",
        "without a fit": "/route/7",
        "rows": "10000",
        "most surprising": "4242",
    }


def test_the_variational_fit_reaches_the_posterior(run):
    *moments, divergence = map(float, findings(run, "variational_fit.py").values())
    assert moments[:2] == pytest.approx(moments[2:], rel=0.03)
    assert divergence < 0.005


def test_a_portfolios_shortfall_is_found_and_needs_its_dependence(run):
    found = map(float, findings(run, "portfolio_shortfall.py").values())
    df, df_error, estimate, error, random_error, truth, independent = found
    assert abs(df - 4) < 3 * df_error < 1.5
    assert estimate == pytest.approx(truth, rel=0.15)
    assert error < random_error
    assert independent < 0.75 * estimate


def test_node(run):
    printed = run(program("npm"), "start", folder="node")
    assert_shows(printed, "policy b: 0.0625", "1000000 draws have the mean 1.50")


def test_go(run):
    printed = run(program("go"), "run", "main.go", folder="go")
    assert_shows(printed, "[-Inf -1.3863 -Inf]", "[0.0000 -0.1931 0.0000]", "404", "/v1/icdf")


def test_java(run):
    program("javac")
    printed = run(program("java"), "Main.java", folder="java")
    assert_shows(printed, "[-Infinity, -1.386294", "[0.0, -0.193147", "404", "/v1/icdf")


def test_the_generated_python_client(run):
    tools = ROOT / ".venv-clients" / "bin"
    run(
        program(str(tools / "openapi-python-client")),
        *("generate", "--path", ROOT / "openapi" / "openapi.json", "--config", "config.yaml"),
        *("--meta", "none", "--output-path", "variate_client", "--overwrite", "--fail-on-warning"),
        folder="clients/python",
    )
    printed = run(tools / "python", "main.py", folder="clients/python")
    assert_shows(printed, "[-inf, -1.674]", "the fitted Gamma", *CLIENT_LINES)


def test_the_generated_typescript_types(run):
    printed = run(program("npm"), "start", folder="clients/typescript")
    assert_shows(printed, "-Infinity, -1.6740", "the fitted gamma", *CLIENT_LINES)


def generate(run, language):
    """The folder of a new client from openapi-generator."""
    generator = program(str(ROOT / ".venv-generator" / "bin" / "openapi-generator-cli"))
    client = ROOT / "examples" / "clients" / language / "variate_client"
    shutil.rmtree(client, ignore_errors=True)
    run(generator, "generate", "--config", "config.yaml", folder=client.parent)
    return client


@pytest.mark.openapi_generator
def test_the_generated_go_client(run):
    printed = run(program("go"), "run", ".", folder=generate(run, "go").parent)
    assert_shows(printed, "missing: true", "rows: [0.25 <nil>] [0.0625 0]", *STATIC_CLIENT_LINES)


@pytest.mark.openapi_generator
def test_the_generated_java_client(run, tmp_path):
    client = generate(run, "java")
    # Debian has no jar of Jackson's module for dates. The schema has no dates, so it is left out.
    for name in ("RFC3339JavaTimeModule", "RFC3339InstantDeserializer"):
        (client / "src/main/java/variate" / f"{name}.java").unlink()
    sources = list(client.glob("src/main/**/*.java"))
    for path in sources:
        path.write_text(re.sub(".*JavaTimeModule.*", "", path.read_text()))
    classes = os.pathsep.join([*DEBIAN_JARS, str(tmp_path)])
    run(program("javac"), "-cp", classes, "-d", tmp_path, client.parent / "Main.java", *sources)
    printed = run(program("java"), "-cp", classes, "Main")
    assert_shows(printed, "row: [0.25, null]", "row: [0.0625, 0.0]", *STATIC_CLIENT_LINES)
