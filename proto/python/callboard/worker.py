"""A process that does the actions which teams name as `python/NAME`."""

import asyncio
import contextlib
import inspect
import json
import logging
import signal
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import nats

from .context import Answer, Context, ModelError, plain
from .link import PULSE_S, Link, Post
from .wire import Fields, Wire, log

Action = Callable[[Context], Awaitable[Any]]
A = TypeVar("A", bound=Action)


def _answers(returned: Any) -> list[Fields]:
    match returned:
        case None | []:
            return []
        case Answer(content, data, send_to):
            addresses = [send_to] if isinstance(send_to, str) else send_to and list(send_to)
            return [{"content": content, "data": plain(data), "send_to": addresses}]
        case [Answer(), *_]:
            return [answer for part in returned for answer in _answers(part)]
        case str():
            return _answers(Answer(returned))
    return _answers(Answer(json.dumps(returned, ensure_ascii=False), returned))


class Worker:
    """Actions run on the event loop that calls `serve`. The wire has a thread of its own, so one that blocks does not
    make its worker look dead.
    """

    def __init__(self, concurrency: int = 16, grace: float = 25) -> None:
        """`concurrency` is the most actions that each run gives it at once, and `grace` how long it takes to leave."""
        self._actions: dict[str, Action] = {}
        self._concurrency, self._grace = concurrency, grace
        self._leaving = threading.Event()

    def action(self, function: A) -> A:
        """Registers an async function, which a team names with `uses: python/NAME`.

        It returns text, an `Answer`, a list of `Answer`s, `None` to say nothing, or any other JSON as its data.
        """
        is_async = bool(inspect.iscoroutinefunction(function))
        if not is_async:
            raise TypeError(f"{function.__name__} must be an `async def`")
        self._actions[f"python/{function.__name__}"] = function
        return function

    def run(self, url: str = "nats://localhost:4222", **options: Any) -> None:
        """Serves until Ctrl-C or SIGTERM. `options`, such as `user` or `tls`, are those of `nats.connect`."""

        async def until_a_signal() -> None:
            for number in signal.SIGINT, signal.SIGTERM:
                asyncio.get_running_loop().add_signal_handler(number, self.leave)
            await self.serve(url, **options)

        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
        asyncio.run(until_a_signal())

    async def serve(self, url: str = "nats://localhost:4222", **options: Any) -> None:
        """The same within an event loop, until `leave` is called."""
        self._loop = asyncio.get_running_loop()
        try:
            await asyncio.to_thread(asyncio.run, self._keep_wire(url, options))
        finally:
            self.leave()

    def leave(self) -> None:
        """Takes no more work, and finishes what it holds. What is left after `grace` goes to other workers."""
        self._leaving.set()

    async def _act(self, context: Context, code: str) -> Fields:
        try:
            await context._open()
            answers = _answers(await self._actions[code](context))
            return {"job": {"output": plain({"answers": answers, "files": context._files_in_base64()})}}
        except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever an action raises is the run's to report
            log.exception("%s failed", code)
            # Any answer may have misled the action, so `resume` asks afresh, unless the model itself failed.
            forget = [] if isinstance(error, ModelError) else context._asked
            text = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
            return {"failed": {"error": text[:4000], "forget": forget}}

    def _perform(self, link: Link, order: Fields, traceparent: str | None) -> Awaitable[Fields]:
        acting = self._act(Context(link, order, traceparent), order["job"]["spec"]["kind"])
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(acting, self._loop))

    async def _keep_wire(self, url: str, options: Fields) -> None:
        async def complain(error: Exception) -> None:
            log.warning("NATS: %s", error)

        client = await nats.connect(url.split(","), **{"error_cb": complain, "max_reconnect_attempts": 3} | options)
        client.options["max_reconnect_attempts"] = options.get("max_reconnect_attempts", -1)
        post = Post(Wire(client), list(self._actions), self._concurrency, self._perform)
        links: dict[str, Link] = {}
        tasks: set[asyncio.Task[None]] = set()

        def busy() -> int:
            return sum(len(link.work) for link in links.values())

        async def take_part(link: Link, pulse: Fields) -> None:
            orders = await post.wire.listen(f"callboard.{link.run}.worker.{link.id:x}", link.hear)
            link.hear_pulse(pulse, busy())
            while not link.is_over():
                await asyncio.sleep(PULSE_S)
            del links[link.run]
            await orders.unsubscribe()

        def hear(kind: str, pulse: Fields, _: str | None) -> None:
            if kind == "census":
                load = {"busy": busy(), "slots": post.slots, "is_leaving": post.is_leaving}
                presence = {"name": post.name, "host": socket.gethostname(), "roles": post.code, "except": []}
                post.wire.send("callboard.presence", {"presence": presence | load})
            elif kind == "pulse" and pulse["run"] in links:
                links[pulse["run"]].hear_pulse(pulse, busy())
            elif kind == "pulse" and not (pulse["ended"] or post.is_leaving):
                links[pulse["run"]] = Link(post, pulse["run"])
                tasks.add(task := asyncio.create_task(take_part(links[pulse["run"]], pulse)))
                task.add_done_callback(tasks.discard)

        for subject in "callboard.pulse.*", "callboard.census":
            await post.wire.listen(subject, hear)
        post.wire.send("callboard.roll-call", "roll_call")
        await post.wire.flush()
        log.info("ready to serve %s", ", ".join(post.code))
        while not self._leaving.is_set():
            await asyncio.sleep(0.05)
        post.is_leaving, deadline = True, time.monotonic() + self._grace
        while any(link.work or link.steps for link in links.values()) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        for link in links.values():
            link.dismiss()
            link.send("leave")
        with contextlib.suppress(nats.errors.Error):
            await post.wire.flush()
        await client.close()
