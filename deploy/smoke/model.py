"""An OpenAI-compatible endpoint that plays the company, on model-written replies.

The engineers' calls wait until `GET /release`. `GET /callers` gives the address behind each of them so far.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PARTS = 12
FILES = {f"part_{number}.py": f"def value():\n    return {number}\n" for number in range(PARTS)}
TEST = f"""import importlib
import socket
import unittest


class Parts(unittest.TestCase):
    def test_each_has_its_number(self):
        for number in range({PARTS}):
            self.assertEqual(importlib.import_module(f"part_{{number}}").value(), number)

    def test_the_sandbox_holds(self):
        self.assertRaises(PermissionError, socket.socket)
        self.assertRaises(PermissionError, open, "/run/bus/password")
"""
DOCUMENTS: dict[str, object] = {
    "Product Manager": {
        "title": "Parts",
        "goals": ["Number the parts"],
        "user_stories": ["I look a number up"],
        "features": [{"priority": "P0", "behaviour": "Each part gives its number."}],
    },
    "Architect": {
        "language": "Python",
        "approach": "A module for each part.",
        "files": [
            {"path": path, "purpose": "A part.", "interface": ["def value()"], "depends_on": []} for path in FILES
        ],
        "tests": [{"path": "test_parts.py", "purpose": "Checks every part.", "covers": list(FILES)}],
        "calls": [],
        "commands": {"test": "python3 -m unittest", "run": "python3 part_0.py"},
    },
    "Project Manager": {"tasks": [{"path": path, "instructions": "Write it.", "also_needs": []} for path in FILES]},
    "Reviewer": {"faults": []},
}

callers: list[str] = []
released = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        role = re.findall(r"You are ([\w ]+)", messages[0]["content"])[0]
        if role == "Engineer":
            callers.append(self.client_address[0])
            released.wait()
            path = re.findall(r"The file is (part_\d+\.py)", messages[-1]["content"])[0]
            text = f"```python\n{FILES[path]}```"
        else:
            text = f"```python\n{TEST}```" if role == "Test Writer" else json.dumps(DOCUMENTS[role])
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        self.answer({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}})

    def do_GET(self) -> None:
        if self.path == "/release":
            released.set()
        self.answer(callers)

    def answer(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8000), Handler).serve_forever()
