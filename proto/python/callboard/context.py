"""What an action can see and do."""

import asyncio
import base64
import hashlib
import inspect
import json
import posixpath
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar, cast

import msgpack

from .link import Link, Stale
from .wire import Fields

T = TypeVar("T")
MOST_LEVELS = 64


@dataclass(frozen=True)
class Message:
    round: int
    sent_from: str
    cause_by: str
    send_to: list[str]
    content: str
    data: Any


@dataclass(frozen=True)
class Answer:
    """What an action says. `send_to` takes the place of the action's own."""

    content: str
    data: Any = None
    send_to: str | Sequence[str] | None = None


class ModelError(Exception):
    """The model gave no usable answer in three tries, or its provider will never take the request."""


def plain(value: Any) -> Any:
    """`value` as the journal will hold it. What the coordinator could not read is an error here instead."""
    value = json.loads(json.dumps(value, allow_nan=False))
    level = [value]
    for _ in range(MOST_LEVELS):
        nests = [part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list)]
        level = [part for nest in nests for part in nest]
        if not level:
            return msgpack.unpackb(msgpack.packb(value))
    raise ValueError(f"it nests more than {MOST_LEVELS} deep")


def _message(sent: Fields) -> Message:
    return Message(*(sent[field.name] for field in fields(Message)))


class Context:
    """After a crash the action runs again from its start, and each call that had finished gives its recorded answer.

    So, given the same answers, it must make the same requests. Whatever is random, timed or done to the outside world
    belongs in a `step`.
    """

    def __init__(self, link: Link, order: Fields, traceparent: str | None) -> None:
        given = order["job"]["spec"]["input"]
        self.idea: str = link.idea or ""
        self.round: int = order["work"]["round"]
        self.role: str = given["role"]
        self.settings: Any = given["settings"]
        """The action's `with`."""
        self.news: list[Message] = []
        """What this turn observed, in team order."""
        self.traceparent = traceparent
        """The turn's span as W3C names one, in a run that is traced."""
        self._link, self._order, self._lease = link, order, order["lease"]
        self._occurrences: Counter[bytes] = Counter()
        self._asked: list[Fields] = []
        self._written: dict[str, bytes] = {}
        self._earlier: list[Message] = []
        self._stored: Fields | None = None

    async def history(self) -> list[Message]:
        """All that the role has observed or produced, oldest first, with the news and this turn's earlier answers."""
        known: list[Message] = []
        while len(known) < self._order["history"]:
            known += map(_message, (await self._recall(len(known)))["history"])
        return [message for message in known + self._earlier if message.cause_by != "<summary>"]

    async def ask(self, prompt: str, *, max_tokens: int | None = None, temperature: float | None = None) -> str:
        """The answer of the action's model. A Rust worker makes the call, within the run's budget."""
        return cast(str, await self._ask(prompt=prompt, max_tokens=max_tokens, temperature=temperature))

    async def ask_json(
        self, prompt: str, schema: Fields, *, max_tokens: int | None = None, temperature: float | None = None
    ) -> Any:
        """An answer that fits a JSON Schema. One that does not is asked for again, with the reason."""
        return await self._ask(prompt=prompt, schema=schema, max_tokens=max_tokens, temperature=temperature)

    async def step(self, request: Any, effect: Callable[[], Awaitable[T] | T]) -> T:
        """Runs `effect` and records its result as JSON, or gives the result that is recorded for the same `request`.

        An effect that has finished is never repeated. One that is under way when its process dies is.
        """
        # Shielded, since a step that has been granted is settled even if the work is taken away.
        return cast(T, await asyncio.shield(self._step(self._key("step", request), effect)))

    async def files(self) -> list[str]:
        """The paths of the run's files, in order."""
        if self._stored is None:
            self._stored = (await self._request({"list": {"lease": self._lease}}))[2]
        return sorted({*self._stored, *self._written})

    async def read_bytes(self, path: str) -> bytes | None:
        """One of the run's files, or `None` if there is no such file."""
        path = posixpath.normpath(path)
        if path in self._written or path not in await self.files():
            return self._written.get(path)
        return cast(bytes, (await self._request({"read": {"lease": self._lease, "path": path}}))[2])

    async def read(self, path: str) -> str | None:
        """The same, as UTF-8."""
        content = await self.read_bytes(path)
        return None if content is None else content.decode()

    def write(self, path: str, content: str | bytes) -> None:
        """Writes one of the run's files, when the round ends. A path that leaves the run's folder fails the action."""
        self._written[posixpath.normpath(path)] = content.encode() if isinstance(content, str) else content

    async def _open(self) -> None:
        recalled = await self._recall(self._order["history"])
        self.news = [_message(sent) for sent in recalled["news"]]
        self._earlier = [_message(sent) for sent in recalled["earlier"] or []]

    def _files_in_base64(self) -> dict[str, str]:
        return {path: base64.b64encode(content).decode() for path, content in self._written.items()}

    def _key(self, *request: Any) -> Fields:
        text = json.dumps([self.role, *request], sort_keys=True)
        digest = hashlib.blake2b(text.encode(), digest_size=20).digest()
        self._occurrences[digest] += 1
        return {"request": digest, "occurrence": self._occurrences[digest] - 1}

    async def _request(self, request: Fields) -> tuple[int, str, Any]:
        """The id that it went under, and the kind and content of the response."""

        async def on_the_wire() -> tuple[int, str, Any]:
            number, answer = self._link.request(request)
            return number, *await answer

        response = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(on_the_wire(), self._link.loop))
        if response[1] == "stale":
            raise Stale
        return response

    async def _recall(self, start: int) -> Fields:
        work = self._order["work"]
        recall = {"seat": work["seat"], "round": work["round"], "from": start, "graph": work["job"]["graph"]}
        return cast(Fields, (await self._request({"recall": recall}))[2])

    async def _ask(self, **question: Any) -> Any:
        job = self._order["job"]
        key = self._key("ask", question, job.get("feedback"))
        self._asked.append(key)
        graph = {
            "action": job["action"],
            "earlier": [],
            "files": {"paths": {}, "blobs": {}},
            "jobs": [{"kind": "<ask>", "id": "ask", "input": plain(question)}],
            "feedback": job.get("feedback"),
        }
        _, kind, content = await self._request({"submit": {"lease": self._lease, "key": key, "graph": graph}})
        if kind == "submitted":
            _, kind, content = await self._request({"await": {"lease": self._lease, "graph": content}})
        if kind != "jobs_done":
            raise ModelError(content)
        return content["outputs"][0]

    async def _step(self, key: Fields, effect: Callable[[], Any]) -> Any:
        action = self._order["job"]["spec"]["input"]["action"]
        begin = {"begin": {"lease": self._lease, "key": key, "action": action, "once": False}}
        number, kind, content = await self._request(begin)
        while kind == "later":
            await asyncio.sleep(content / 1000)
            number, kind, content = await self._request(begin)
        if kind == "recorded":
            return content["data"]
        result = None
        try:
            value = effect()
            own = {"data": plain(await value if inspect.isawaitable(value) else value)}
            result = [self._lease, key, own]
        finally:
            first = (await self._request({"settle": {"begin": number, "bill": "free", "result": result}}))[2]
        return (first or own)["data"]
