"""Plain HTTP on loopback, and the console as a running program."""
import contextlib
import http.client
import json
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from support.program import BASE_ENV, PROGRAM


@dataclass
class Answer:
    status: int
    text: str
    headers: http.client.HTTPMessage


def fetch(url: str, body: bytes | Iterator[bytes] | None = None, headers: Mapping[str, str] | None = None) -> Answer:
    """A GET, or with a body a POST. Unlike urllib, it uses no proxy, and sends any header that it is given."""
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=30)) as connection:
        connection.request("GET" if body is None else "POST", url.split(parts.netloc, 1)[1], body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.read().decode(), response.headers)


def metrics(address: str) -> dict[str, float]:
    lines = [line.split() for line in fetch(f"http://{address}/metrics").text.splitlines() if line[0] != "#"]
    return {name.removeprefix("outbox_"): float(value) for name, value in lines}


@contextlib.contextmanager
def console(env: Mapping[str, str]) -> Iterator[str]:
    """Yield the link of a console, which must end cleanly."""
    with subprocess.Popen([PROGRAM, "console", "--json"], env={**BASE_ENV, **env}, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
    assert process.returncode == 0
