"""The smoke test's steps. `deploy/smoke-test` runs this from the repository's root."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from model import FILES, TEST

HAS_PLUGIN = subprocess.run(["docker", "compose", "version"], capture_output=True, check=False).returncode == 0
COMPOSE = [
    *(["docker", "compose"] if HAS_PLUGIN else ["docker-compose"]),
    *("--project-name", f"callboard-smoke-{os.getpid()}", "--env-file", "deploy/smoke/settings.env"),
    *("--file", "docker-compose.yml", "--file", "deploy/smoke/compose.yml"),
]
# None of the user's keys or settings reach the containers: the shell's would win over the file's.
OWN = ("_API_KEY", "_URL", "_ENDPOINT", "OLLAMA_HOST", "_PORT", "_CONCURRENCY")
INHERITED = {
    name: value for name, value in os.environ.items() if not name.endswith(OWN) and not name.startswith("CALLBOARD_")
}
PATIENCE_S = 120


def run(*words: str) -> str:
    done = subprocess.run(words, env=INHERITED, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def compose(*words: str) -> str:
    return run(*COMPOSE, *words)


def published(service: str, port: int) -> str:
    address = compose("port", service, str(port))
    require(address.startswith("127.0.0.1:"), f"{service} is published on {address}")
    return f"http://{address}"


def fetch(url: str, token: str = "", body: object = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE_S) as response:
        return bytes(response.read())


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise RuntimeError(complaint)


def wait_for(what: str, probe: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := probe():
                print(f"ok: {what}", flush=True)
                return found
        time.sleep(0.2)
    raise RuntimeError(f"gave up waiting until {what}")


def drive() -> None:
    compose("build")
    compose("up", "--detach")
    api, model, jaeger = published("serve", 7700), published("model", 8000), published("jaeger", 16686)
    wait_for("the API is ready", lambda: fetch(f"{api}/readyz"))
    token = compose("exec", "-T", "serve", "cat", "token")
    started = json.loads(fetch(f"{api}/v1/runs", token, {"idea": "Number twelve parts"}))
    url = f"{api}/v1/runs/{started['run']}"

    def engineers() -> int:
        return len(set(json.loads(fetch(f"{model}/callers"))))

    wait_for("one engineer has jobs", lambda: engineers() == 1)
    compose("up", "--detach", "--no-recreate", "--scale", "engineer=4")
    wait_for("all four engineers have jobs", lambda: engineers() == 4)
    run("docker", "kill", compose("ps", "--quiet", "engineer").split()[0])
    compose("restart", "nats")
    fetch(f"{model}/release")

    def ending() -> Any:
        status = json.loads(fetch(url, token))
        return status["state"] != "running" and status

    end = wait_for("the run ends, with an engineer killed and NATS restarted", ending)
    require(end["state"] == "idle" and end["report"].startswith("2 of 2 tests passed"), f"it ended as {end}")
    with tarfile.open(fileobj=io.BytesIO(fetch(f"{url}/archive", token))) as archive:
        files = {entry.name: file.read().decode() for entry in archive if (file := archive.extractfile(entry))}
    code = {path: text for path, text in files.items() if not path.startswith("docs/")}
    require(code == FILES | {"test_parts.py": TEST}, f"the files are {code}")
    calls = len(json.loads(fetch(f"{model}/callers")))
    require(calls == len(FILES) + 2, f"{calls} calls for {len(FILES)} files, where only the killed two may repeat")
    print("ok: the files are right, and their tests passed in the sandbox")
    trace = f"{jaeger}/api/traces/{end['trace_id']}"
    wait_for("the collector has the trace", lambda: all(name in fetch(trace) for name in (b"invoke_workflow", b"job ")))


def main() -> int:
    try:
        drive()
    except (RuntimeError, OSError) as error:
        print(compose("logs", "--no-color", "--tail", "30"), f"FAILED: {error}", sep="\n", file=sys.stderr)
        return 1
    finally:
        compose("down", "--volumes", "--timeout", "2")
    print("The smoke test passed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
