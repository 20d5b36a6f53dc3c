"""schemathesis, against the live service and its own schema."""

import os
import subprocess
import sys
from pathlib import Path

from tests.profiles import is_thorough

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
# The quick run takes one operation for each kind of request.
QUICK_PATHS = r"^/v1/(cdf|sample/gradient|evaluate|fit|distributions.*|info)$"


def test_generated_requests(client, tmp_path):
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json"),
        *("--checks", CHECKS, "--phases", "examples,fuzzing", "--seed", "1"),
        *("--suppress-health-check", "all", "--request-timeout", "60"),
        *("--max-examples", "100" if is_thorough() else "8"),
        *("--include-path-regex", "." if is_thorough() else QUICK_PATHS),
    ]
    environment = os.environ | {"no_proxy": "*"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
