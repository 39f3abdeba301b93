"""Answers the requests of the world protocol, a line for a line."""

import argparse
import json
import os
import sys
from typing import Any

from .worlds import Json, Refused, Solo, Table

PROTOCOL = 1


class Bridge:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments

    def answer(self, request: Json) -> Any:
        match request:
            case {"op": "open", "players": players, "settings": settings}:
                name, render, is_shared = self.arguments.name, self.arguments.render, self.arguments.pettingzoo
                self.world = Table(name, players, settings) if is_shared else Solo(name, players, settings, render)
                return {"protocol": PROTOCOL}
            case {"op": "reset", "seed": seed}:
                self.world.reset(seed)
            case {"op": "turn"}:
                return self.world.turn()
            case {"op": "observe", "role": role}:
                return self.world.observe(role)
            case {"op": "step", "role": role, "action": action}:
                return self.world.step(role, action)
            case {"op": "close"}:
                self.world.env.close()
        return None


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m callboard.bridge",
        description="Makes an environment a world of callboard's, which starts this as --world-config says.",
        epilog="Example: python -m callboard.bridge FrozenLake-v1 --render rgb_array",
    )
    parser.add_argument("name", help="the environment's id, as `make` takes it")
    # A rendering shows the whole of a game, and so every player's secrets.
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--pettingzoo", action="store_true", help="it is PettingZoo's, and not Gymnasium's")
    kind.add_argument("--render", choices=["ansi", "rgb_array"], help="show the player a rendering too")
    bridge = Bridge(parser.parse_args())
    # Whatever an environment prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        try:
            answer = json.dumps({"ok": bridge.answer(json.loads(line))}, allow_nan=False)
        except Refused as why:
            answer = json.dumps({"refused": str(why)})
        except Exception as error:  # noqa: BLE001 - whatever an environment raises is the run's to report
            answer = json.dumps({"error": f"{type(error).__name__}: {error}"})
        print(answer, file=answers, flush=True)


main()
