"""A worker's end of the exchange with one run's coordinator. Any packet may be lost, repeated or late."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from .wire import PROTOCOL, Fields, Wire, log, variant

PULSE_S = 0.5
DORMANT_S = 5
FORGET_S = 60


class Stale(BaseException):
    """The work is no longer this attempt's. Like a cancellation, it is not for an action to catch."""


@dataclass
class Pending:
    request: Fields
    answer: asyncio.Future[tuple[str, Any]]
    sent: float = field(default_factory=time.monotonic)
    patience: float = PULSE_S


@dataclass
class Post:
    """What all of a worker's links share."""

    wire: Wire
    code: list[str]
    slots: int
    perform: Callable[["Link", Fields, str | None], Awaitable[Fields]]
    name: int = field(default_factory=lambda: random.SystemRandom().getrandbits(32))
    is_leaving: bool = False


def _number(lease: Fields) -> tuple[int, int]:
    return lease["epoch"], lease["number"]


class Link:
    def __init__(self, post: Post, run: str) -> None:
        self.post, self.run = post, run
        self.id = post.name << 32 | random.SystemRandom().getrandbits(32)
        self.loop = asyncio.get_running_loop()
        self.idea: str | None = None
        """Known from the brief on."""
        self.work: dict[tuple[int, int], asyncio.Task[None]] = {}
        self.steps: set[int] = set()
        """Those that were granted, until their settlement is acknowledged."""
        self._epoch, self._protocol, self._ended, self._heard = 0, PROTOCOL, False, time.monotonic()
        self._ids = itertools.count(1)
        self._pending: dict[int, Pending] = {}

    def send(self, body: Any) -> None:
        self.post.wire.send(f"callboard.{self.run}.coordinator", {"from_worker": {"worker": self.id, "body": body}})

    def hear_pulse(self, pulse: Fields, busy: int) -> None:
        if not self._is_current(pulse["epoch"]):
            return
        if pulse["protocol"] not in (PROTOCOL, self._protocol):
            refusal = "the run %s is refused: it speaks protocol %s, and this worker speaks %s"
            log.error(refusal, self.run, pulse["protocol"], PROTOCOL)
        self._heard, self._protocol, self._ended = time.monotonic(), pulse["protocol"], pulse["ended"]
        if self._ended:
            return self.dismiss()
        leases = [{"epoch": epoch, "number": number} for epoch, number in self.work]
        holds = {"busy": busy, "leases": leases, "queued": [], "steps": list(self.steps)}
        state = {"epoch": self._epoch, "briefed": self.idea is not None, "draining": self.post.is_leaving}
        self.send({"heartbeat": {"protocol": PROTOCOL, "pulse": pulse["at"]} | state | holds})
        for number, pending in self._pending.items():
            if self._heard >= pending.sent + pending.patience:
                pending.sent, pending.patience = self._heard, min(2 * pending.patience, 8 * PULSE_S)
                self.send({"request": {"id": number, "request": pending.request}})

    def hear(self, kind: str, packet: Fields, traceparent: str | None) -> None:
        if kind != "to_worker" or self._protocol != PROTOCOL or not self._is_current(packet["epoch"]):
            return
        match packet["body"]:
            case {"brief": brief}:
                self.idea = brief["charter"]["idea"]
                self.send(
                    {"ready": {"epoch": self._epoch, "seats": [], "code": self.post.code, "slots": self.post.slots}}
                )
            case {"order": order} if self.idea is not None and _number(order["lease"]) not in self.work:
                self.work[_number(order["lease"])] = asyncio.create_task(self._carry_out(order, traceparent))
            case {"response": {"id": number, "response": response}}:
                self._resolve(number, response)
            case {"revoke": lease}:
                self._drop(_number(lease))

    def request(self, request: Fields) -> tuple[int, Awaitable[tuple[str, Any]]]:
        """Sends `request` until it is answered, or its lease is gone. Gives its id, and the answer to wait for."""
        number, pending = next(self._ids), Pending(request, self.loop.create_future())
        lease = variant(request)[1].get("lease")
        if lease and _number(lease) not in self.work:
            pending.answer.set_result(("stale", None))
        else:
            self._pending[number] = pending
            self.send({"request": {"id": number, "request": request}})
        return number, asyncio.shield(pending.answer)

    def is_over(self) -> bool:
        silence = time.monotonic() - self._heard
        if silence > DORMANT_S:
            self.dismiss()
        return not self.steps and (self._ended or silence > FORGET_S)

    def dismiss(self) -> None:
        self.idea = None
        for lease in list(self.work):
            self._drop(lease)

    def _is_current(self, epoch: int) -> bool:
        if epoch > self._epoch:
            self._epoch, self._ended = epoch, False
            self.dismiss()
        return epoch == self._epoch and not self._ended

    def _drop(self, lease: tuple[int, int]) -> None:
        if task := self.work.pop(lease, None):
            task.cancel()
        for number, pending in list(self._pending.items()):
            if (own := variant(pending.request)[1].get("lease")) and _number(own) == lease:
                self._resolve(number, "stale")

    def _resolve(self, number: int, response: Any) -> None:
        pending = self._pending.pop(number, None)
        if response == "granted" and number not in self.steps:
            self.steps.add(number)
            if not pending:
                # Its work has gone meanwhile, so it is given back.
                self.request({"settle": {"begin": number, "bill": "free"}})
        if pending:
            self.steps.discard(pending.request.get("settle", {}).get("begin"))
            pending.answer.set_result(variant(response))

    async def _carry_out(self, order: Fields, traceparent: str | None) -> None:
        """A report is sent once. If it is lost, the next heartbeat lacks the lease, and the order comes again."""
        lease = order["lease"]
        try:
            outcome = await self.post.perform(self, order, traceparent)
        except Stale:
            outcome = None
        except BaseException as error:  # noqa: BLE001 - if the work is still held, the action itself raised this
            outcome = {"failed": {"error": f"it raised {type(error).__name__}", "forget": []}}
        if self.work.get(_number(lease)) is asyncio.current_task():
            self._drop(_number(lease))
            if outcome:
                self.send({"report": {"lease": lease, "outcome": outcome}})
