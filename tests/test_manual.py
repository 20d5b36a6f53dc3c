"""Every request that the manual shows is sent, and gets the answer that it shows."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from variate.service.settings import Settings

ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(
    page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
)
SHOWN_URL = "http://127.0.0.1:8000"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def rounded(text):
    """JSON with its numbers cut to the digits that every processor agrees on."""
    return json.loads(text, parse_float=lambda number: float(f"{float(number):.9g}"))


@pytest.mark.parametrize("exchange", blocks("http"), ids=lambda text: text.split()[1])
def test_a_request_gets_the_answer_shown(client, exchange):
    request, answer = exchange.split("\n\n")
    method, path, body = request.split(maxsplit=2)
    assert rounded(client.request(method, path, content=body).text) == rounded(answer)


def test_the_first_call_gets_the_answer_shown(client):
    command = next(block for block in blocks("sh") if block.startswith("curl"))
    command = command.replace(SHOWN_URL, str(client.base_url))
    printed = subprocess.run(command, shell=True, capture_output=True, check=True).stdout
    assert rounded(printed) == rounded(blocks("json")[0])


@pytest.mark.parametrize(
    "program", [text for text in blocks("python") if SHOWN_URL in text], ids=len
)
def test_a_program_runs(client, program):
    program = program.replace(SHOWN_URL, str(client.base_url))
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout


def test_every_setting_is_described():
    assert [
        name for name in Settings.model_fields if f"`VARIATE_{name.upper()}`" not in MANUAL
    ] == []
