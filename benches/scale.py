"""Times each door of a release build, at a usual size and at ten times it: `benches/scale.py BINARY [WORKLOAD…]`.

It needs `nats-server` on the path and the Python package, as `target/tools` and its `test-python` have after `tests/run`.
CPU and memory are those of the measured process.
"""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

BINARY = str(Path(sys.argv[1]).resolve())
HERE = Path(__file__).resolve().parent
TOKEN = "a-token-for-the-benchmark"
ECHO = "{{ news[0].content }}"
GUEST = """import callboard, sys
worker = callboard.Worker()
@worker.action
async def echo(context): return await context.ask(f"say {context.round}")
worker.run(sys.argv[1])"""

Figures = Iterator[tuple[str, str]]
WORKLOADS: dict[str, tuple[int, Callable[[int], Figures]]] = {}


def workload(size: int) -> Callable[[Callable[[int], Figures]], None]:
    return lambda measure: WORKLOADS.update({measure.__name__: (size, measure)})


def role(name: str, watch: str | list[str] = "UserRequirement", /, **action: Any) -> dict[str, Any]:
    return {"name": name, "watch": watch, "actions": [{"name": "Act", "send_to": "<none>"} | action]}


def team(*roles: dict[str, Any]) -> str:
    text = json.dumps({"model": "openai/m", "prices": {"openai/m": {"input": 0, "output": 0}}, "roles": roles})
    Path("team.json").write_text(text)
    return text


def figures(process: subprocess.Popen[bytes], began: float) -> str:
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{process.args!r} ended with {status}: {Path('errors').read_text()[-600:]}"
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"{seconds:.2f} s, {cpu:.2f} s CPU, {usage.ru_maxrss >> 10} MiB"


def start(*words: str) -> subprocess.Popen[bytes]:
    with open("errors", "ab") as errors:
        return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors)


def timed(arguments: str) -> str:
    began = time.perf_counter()
    return figures(start(BINARY, *arguments.split()), began)


def run(flags: str = "", idea: str = "x" * 200) -> str:
    return timed(f"run {idea} --team team.json --json {flags}")


@contextmanager
def running(*words: str) -> Iterator[subprocess.Popen[bytes]]:
    process = start(*words)
    try:
        time.sleep(0.7)
        yield process
    finally:
        process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def cluster() -> Iterator[str]:
    """A server and two workers. Gives the flag that names it."""
    port = free_port()
    with ExitStack() as stack:
        stack.enter_context(running("nats-server", "-js", "-sd", "store", "-a", "127.0.0.1", "-p", str(port)))
        for _ in range(2):
            stack.enter_context(running(BINARY, "worker", "--nats", f"127.0.0.1:{port}"))
        yield f"--nats nats://127.0.0.1:{port}"


def both_ways(label: str, flags: str = "") -> Figures:
    yield label, run(flags)
    with cluster() as nats:
        yield f"{label}, over NATS", run(f"{flags} {nats}")


def journal_size() -> int:
    return Path("out/.callboard/journal").stat().st_size


def fetch(port: int, path: str, body: Any = None) -> bytes:
    data, headers = body and json.dumps(body).encode(), {"authorization": f"Bearer {TOKEN}"}
    with urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers)) as response:
        return bytes(response.read())


@workload(1_000)
def roles(size: int) -> Figures:
    team(*(role(f"r{number}", reply=ECHO, send_to="<self>") for number in range(size)))
    yield from both_ways("Roles, for five rounds", "--rounds 5")


@workload(1_000)
def calls(size: int) -> Figures:
    team(role("r", prompt="sleep 1 {{ item }}", for_each=f"range({size})"))
    yield "Calls of a second, all in flight", run(f"--concurrency {size}")


@workload(10_000)
def for_each(size: int) -> Figures:
    team(role("r", reply="{{ item }}", for_each=f"range({size})"))
    yield from both_ways("Items of a `for_each`")


@workload(100)
def runs(size: int) -> Figures:
    body, port = {"idea": "sleep 1", "team_file": team(role("r", prompt="{{ idea }}"))}, free_port()
    with running(BINARY, "serve", "--listen", f"127.0.0.1:{port}", "--concurrency", str(size)) as server:
        began = time.perf_counter()
        with ThreadPoolExecutor(16) as pool:
            started = list(pool.map(lambda _: json.loads(fetch(port, "/v1/runs", body))["run"], range(size)))
            assert all(pool.map(lambda run: b'"idle"' in fetch(port, f"/v1/runs/{run}/events"), started))
        server.send_signal(signal.SIGTERM)
        yield "Runs of a one-second call, at once over HTTP", figures(server, began)


@workload(100_000)
def journal(size: int) -> Figures:
    team(*(role(f"r{number}", reply="{{ round }} {{ role }} {{ idea }}", send_to="<self>") for number in range(100)))
    rounds = size // 100
    yield "Messages of 200 bytes: `run`", run(f"--rounds {rounds} --out out")
    yield "Its journal", f"{journal_size() / size:.0f} bytes a message"
    yield "`resume`", timed(f"resume out --rounds {rounds + 1}")
    yield "`history`", timed("history out --json")
    yield "`fork` at its end", timed(f"fork out --round {rounds + 1} --out fork")
    name, port = Path("out/.callboard/run").read_text(), free_port()
    with running(BINARY, "serve", "--listen", f"127.0.0.1:{port}") as server:
        began = time.perf_counter()
        fetch(port, f"/views/runs/{name}/lists/conversation?from={size - 50}&to={size}")
        server.send_signal(signal.SIGTERM)
        yield "The console's first page of it", figures(server, began)


@workload(100)
def prompts(size: int) -> Figures:
    prompt = (
        "essay {{ role }}{{ round }} {% for message in history %}{{ message.content }}\n{% endfor %}It is your turn."
    )
    team(*(role(f"r{n}", ["UserRequirement", "Act"], prompt=prompt, send_to="<all>") for n in range(5)))
    yield "Calls of five roles whose prompts print all that was said", run(f"--rounds {size // 5} --out out")
    yield "Its journal, for answers of 2,000 bytes", f"{journal_size() / size:.0f} bytes a call"


@workload(100)
def broadcast(size: int) -> Figures:
    listeners = (role(f"r{number}", "Tell", reply="{{ news | length }}") for number in range(size))
    team(role("lead", name="Tell", reply=ECHO, send_to=["<all>", "<self>"]), *listeners)
    yield from both_ways("Roles that watch a broadcast, for 100 rounds", "--rounds 100")


@workload(900_000)
def large(size: int) -> Figures:
    team(role("r", reply=f"{{{{ round }}}}{{{{ 'x' * {size} }}}}", send_to="<self>"))
    yield from both_ways("Bytes in each of ten messages", "--rounds 10")


@workload(1_000)
def project(size: int) -> Figures:
    for number in range(size):
        (folder := Path(f"project/{number % 100}")).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.py").write_text(f"value = {number}\n" * 200)
    team(role("r", run=["ls"]))
    yield "Files of a project, with a command in it", run("--project project")


@workload(10_000)
def streaming(size: int) -> Figures:
    team(role("r", prompt=f"stream {size}"))
    yield from both_ways("Pieces of a streamed reply")


@workload(100)
def tools(size: int) -> Figures:
    team(role("r", prompt="tools 10 {{ item }}", tools="files", for_each=f"range({size // 10})"))
    yield "Calls of a tool, ten to a conversation", run()


@workload(100)
def python(size: int) -> Figures:
    team(role("r", uses="python/echo", send_to="<self>"))
    with cluster() as nats, running(sys.executable, "-c", GUEST, nats.split()[1]):
        yield "Turns of a Python role, each with a call", run(f"--rounds {size} {nats}")


@workload(200)
def evaluation(size: int) -> Figures:
    team(role("r", prompt="say {{ idea }}"))
    Path("rows.csv").write_text("input,expected\n" + "".join(f"{number},{number}\n" for number in range(size)))
    yield "Rows of an `eval`", timed("eval team.json rows.csv --scorer numeric --out out")
    yield "Resuming it", timed("resume out")


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    endpoint = subprocess.Popen([sys.executable, HERE / "endpoint.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert endpoint.stdout
    url = f"http://127.0.0.1:{int(endpoint.stdout.readline())}/v1"
    os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="none", CALLBOARD_HOME="home", CALLBOARD_TOKEN=TOKEN)
    print("| | Size | At that size | At ten times it |\n| --- | ---: | --- | --- |")
    for name in sys.argv[2:] or WORKLOADS:
        (size, measure), found = WORKLOADS[name], []
        for factor in 1, 10:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                found.append(list(measure(size * factor)))
        for (label, usual), (_, tenfold) in zip(*found, strict=True):
            print(f"| {label} | {size:,} | {usual} | {tenfold} |", flush=True)


if __name__ == "__main__":
    main()
