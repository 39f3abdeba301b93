"""Holds a worker to the wire, by playing a coordinator that loses, repeats and delays packets.

Start the worker on a server with no other, and then: `python conformance.py nats://localhost:4222`. It needs the
Python package. A worker that takes turns needs nothing more. A guest needs an action `LANGUAGE/conformance`, which
takes one recorded step and returns its result as text.
"""

import asyncio
import json
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import nats
from callboard.wire import PROTOCOL, Fields, Wire, variant

PATIENCE_S = 20
ROLE = {"name": "Probe", "actions": [{"name": "Ask", "human": "What is the word?"}]}
IDEA = {"round": 0, "sent_from": "User", "cause_by": "UserRequirement", "send_to": ["<all>"], "content": "idea"}
LATER = {"from_a_later_release": [1, {"any": "thing"}]}


class Breach(Exception):
    pass


def require(holds: object, rule: str) -> None:
    if not holds:
        raise Breach(rule)


class Coordinator:
    """Of one run. Every packet that it sends has a field that no worker knows."""

    def __init__(self, wire: Wire) -> None:
        self.wire, self.run = wire, "0" + "".join(random.choices("0123456789ABCDEFGHJKMNPQRSTVWXYZ", k=25))
        self.epoch, self.protocol, self.worker = 0, PROTOCOL, 0
        self.ready: Fields = {}
        self.inbox: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
        self.passed_over: list[str] = []

    def hear(self, kind: str, packet: Fields, _: str | None) -> None:
        self.worker = packet["worker"]
        match packet["body"]:
            case {"request": {"id": number, "request": {"recall": recall}}}:
                news = [IDEA | {"data": None}]
                self.respond(number, {"recalled": {"history": news[recall["from"] :], "news": news, "earlier": []}})
            case body:
                self.inbox.put_nowait(variant(body))

    def pulse(self, ended: bool = False) -> None:
        pulse = {"protocol": self.protocol, "run": self.run, "epoch": self.epoch, "at": time.time_ns() // 10**6}
        self.wire.send(f"callboard.pulse.{self.run}", {"pulse": pulse | {"ended": ended} | LATER})

    def tell(self, body: Fields, epoch: int | None = None) -> None:
        packet = {"epoch": self.epoch if epoch is None else epoch, "body": body} | LATER
        self.wire.send(f"callboard.{self.run}.worker.{self.worker:x}", {"to_worker": packet})

    def respond(self, number: int, response: Any) -> None:
        self.tell({"response": {"id": number, "response": response} | LATER})

    async def expect(self, wanted: str, such: Callable[[Any], object] = lambda _: True) -> Any:
        """Pulses until such a packet comes."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            try:
                kind, content = await asyncio.wait_for(self.inbox.get(), 0.25)
            except TimeoutError:
                self.pulse()
                continue
            if kind == wanted and such(content):
                return content
            self.passed_over.append(kind)
        raise Breach(f"no such {wanted} came within {PATIENCE_S} s")

    async def settle_down(self) -> Fields:
        """A heartbeat from after the worker has heard all that was sent."""
        await asyncio.sleep(0.3)
        sent = time.time_ns() // 10**6
        beat: Fields = await self.expect("heartbeat", lambda beat: beat["pulse"] >= sent)
        return beat

    def brief(self, idea: str = "idea") -> None:
        charter = {"run": self.run, "idea": idea, "team": {"roles": [ROLE]}} | LATER
        self.tell({"brief": {"charter": charter, "replay": False} | LATER})

    async def hire(self, idea: str = "idea") -> None:
        require(not (await self.expect("heartbeat"))["briefed"], "it says that it is briefed before it is")
        self.brief(idea)
        self.ready = await self.expect("ready")

    def order(self, epoch: int | None = None) -> Fields:
        lease, work = {"epoch": self.epoch, "number": 1}, {"round": 1, "seat": 0}
        order: Fields = {"lease": lease, "work": work, "history": 1, "news": 1, "previous": None} | LATER
        if not self.ready["seats"]:
            code = [code for code in self.ready.get("code", []) if code.endswith("/conformance")]
            require(code, "it serves no role, and has no action LANGUAGE/conformance")
            spec = {"kind": code[0], "id": "probe", "input": {"role": "Probe", "action": "Ask", "settings": {}}}
            order["work"] = work | {"job": {"graph": 0, "index": 0}}
            order["job"] = {"action": 0, "has_earlier": False, "spec": spec, "after": []}
        self.tell({"order": order}, epoch)
        return lease

    def answer(self, request: Fields, word: str) -> None:
        value = {"decision": {"reply": word}} if "ask" in request["request"] else {"data": word}
        self.respond(request["id"], {"recorded": value})


async def it_answers_a_brief_each_time(run: Coordinator) -> None:
    await run.hire()
    require(run.ready["slots"] > 0 and (await run.settle_down())["briefed"], "it is not ready after a brief")
    run.brief()
    require(await run.expect("ready") == run.ready, "it answers a repeated brief differently")


async def it_repeats_a_request_and_does_a_repeated_order_once(run: Coordinator) -> None:
    await run.hire()
    lease, request = run.order(), await run.expect("request")
    run.order()
    require((await run.settle_down())["leases"] == [lease], "its heartbeat does not list its lease")
    for _ in range(2):
        require(await run.expect("request") == request, "it does not repeat its one request, under the same id")
    run.answer(request, "the recorded word")
    report = await run.expect("report")
    require(report["lease"] == lease and "the recorded word" in json.dumps(report), "it ignores a recorded step")
    require(not (await run.settle_down())["leases"], "it lists a lease that it has reported")
    run.order()
    again = variant((await run.expect("request", lambda again: again["id"] != request["id"]))["request"])[1]
    require(again["key"] == variant(request["request"])[1]["key"], "the same step has another key the second time")


async def it_joins_and_splits_large_bodies(run: Coordinator) -> None:
    await run.hire("idea " * 600_000)
    run.order()
    run.answer(await run.expect("request"), "word" * 750_000)
    require("word" * 750_000 in json.dumps(await run.expect("report")), "a large answer was changed")


async def it_drops_revoked_work_and_gives_back_a_step_that_it_does_not_want(run: Coordinator) -> None:
    await run.hire()
    lease, request = run.order(), await run.expect("request")
    run.tell({"revoke": lease})
    require(not (await run.settle_down())["leases"], "it lists a revoked lease")
    run.respond(request["id"], "granted")
    settle = await run.expect("request", lambda request: "settle" in request["request"])
    require(settle["request"]["settle"]["begin"] == request["id"], "it settles another step")
    require((await run.settle_down())["steps"] == [request["id"]], "it does not list a step that is not settled")
    run.respond(settle["id"], {"settled": None})
    require(not (await run.settle_down())["steps"] and "report" not in run.passed_over, "something is left of it")


async def a_new_epoch_voids_its_leases(run: Coordinator) -> None:
    await run.hire()
    run.order()
    await run.expect("request")
    run.epoch = 1
    beat = await run.expect("heartbeat", lambda beat: beat["epoch"] == 1)
    require(not beat["leases"] and not beat["briefed"], "it keeps what an earlier epoch gave it")
    run.brief()
    await run.expect("ready")
    run.order(epoch=0)
    require(not (await run.settle_down())["leases"], "it obeys a deposed coordinator")


async def it_refuses_another_major_version_and_says_its_own(run: Coordinator) -> None:
    run.protocol += 1
    require((await run.expect("heartbeat"))["protocol"] == PROTOCOL, "its heartbeat has another version")
    run.brief()
    require(not (await run.settle_down())["briefed"] and "ready" not in run.passed_over, "it takes the brief")


async def it_outlives_rubbish(run: Coordinator) -> None:
    await run.hire()
    for subject in f"callboard.pulse.{run.run}", f"callboard.{run.run}.worker.{run.worker:x}":
        await run.wire.client.publish(subject, b"\xc1\xdd\xff\xff\xff\xff")
        run.wire.send(subject, {"a_later_kind_of_packet": {}})
    run.order()
    await run.expect("request")


RULES = [
    it_answers_a_brief_each_time,
    it_repeats_a_request_and_does_a_repeated_order_once,
    it_joins_and_splits_large_bodies,
    it_drops_revoked_work_and_gives_back_a_step_that_it_does_not_want,
    a_new_epoch_voids_its_leases,
    it_refuses_another_major_version_and_says_its_own,
    it_outlives_rubbish,
]


async def main(url: str) -> int:
    wire, breaches = Wire(await nats.connect(url)), 0
    for rule in RULES:
        run = Coordinator(wire)
        await wire.listen(f"callboard.{run.run}.coordinator", run.hear)
        try:
            await rule(run)
            print("ok    ", rule.__name__.replace("_", " "))
        except Breach as breach:
            breaches += 1
            print("FAILED", rule.__name__.replace("_", " "), f"\n       {breach}")
        run.pulse(ended=True)
    await wire.flush()
    await wire.client.close()
    return min(breaches, 1)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
