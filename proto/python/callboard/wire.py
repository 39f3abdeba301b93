"""Packets over NATS: MessagePack values back to back, in parts where they outgrow a message."""

import asyncio
import logging
import random
from collections.abc import Callable
from typing import Any

import msgpack
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

PROTOCOL = 1
PART = "Callboard-Part"
HEADER_ROOM = 1024

Fields = dict[str, Any]
log = logging.getLogger("callboard")


def variant(value: Any) -> tuple[str, Any]:
    """The name and the content of one of several kinds. A kind with no content travels as its name."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


class Wire:
    """Publishes in the order in which it is asked to. All its methods belong to one event loop."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._outbox: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue()
        self._sender = asyncio.create_task(self._send_all())

    def send(self, subject: str, packet: Any) -> None:
        self._outbox.put_nowait((subject, msgpack.packb(packet)))

    async def flush(self) -> None:
        await self._outbox.join()
        await self.client.flush()

    async def _send_all(self) -> None:
        while True:
            subject, body = await self._outbox.get()
            size, name = min(self.client.max_payload - HEADER_ROOM, 1 << 20), random.getrandbits(64)
            starts = range(0, len(body), size)
            try:
                for index, start in enumerate(starts):
                    headers = {PART: f"{name} {index} {len(starts)}"} if len(starts) > 1 else None
                    await self.client.publish(subject, body[start : start + size], headers=headers)
            except nats.errors.Error as error:
                log.warning("the bus refused a message: %s", error)
            self._outbox.task_done()

    async def listen(self, subject: str, deliver: Callable[[str, Any, str | None], None]) -> Subscription:
        """Gives `deliver` each packet's kind, its content, and the `traceparent` that it came with."""
        parts: dict[str, list[bytes]] = {}

        async def take(message: Msg) -> None:
            headers, body = message.headers or {}, message.data
            if PART in headers:
                name, index, count = headers[PART].split()
                so_far = parts.pop(name, [])
                if len(so_far) != int(index):
                    return
                so_far.append(body)
                if len(so_far) < int(count):
                    parts[name] = so_far
                    return
                body = b"".join(so_far)
            packets = msgpack.Unpacker(max_buffer_size=len(body), strict_map_key=False)
            packets.feed(body)
            for packet in packets:
                deliver(*variant(packet), headers.get("traceparent"))

        return await self.client.subscribe(subject, cb=take)
