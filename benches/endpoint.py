"""An OpenAI-compatible endpoint for `scale.py`. A prompt's first word says what it does, and its second how much."""

import asyncio
import json
import random
import sys
from typing import Any

USAGE = {"prompt_tokens": 10, "completion_tokens": 5}


def whole(message: dict[str, Any]) -> tuple[str, str]:
    return "application/json", json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": USAGE})


async def reply(messages: list[dict[str, Any]]) -> tuple[str, str]:
    verb, amount, *_ = messages[1]["content"].split(maxsplit=2)
    if verb == "sleep":
        await asyncio.sleep(float(amount))
    elif verb == "stream":
        piece = {"choices": [{"delta": {"content": "word "}}]}
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": USAGE}
        return "text/event-stream", f"data: {json.dumps(piece)}\n\n" * int(amount) + f"data: {json.dumps(last)}\n\n"
    elif verb == "essay":
        return whole({"content": random.Random(amount).randbytes(1_000).hex()})
    elif verb == "tools" and len(messages) // 2 <= int(amount):
        return whole({"tool_calls": [{"id": "c", "function": {"name": "list_files", "arguments": "{}"}}]})
    return whole({"content": f"{amount} ".ljust(200, "x")})


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            kind, text = await reply(json.loads(body)["messages"])
            writer.write(
                f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(text)}\r\n\r\n{text}".encode()
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=16_384)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
