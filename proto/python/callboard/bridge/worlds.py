"""The two kinds of environment, each with a method for each request of the world protocol."""

import json
import re
from typing import Any

import gymnasium
import numpy as np

from .spaces import from_json, picture, schema, to_json

Json = dict[str, Any]
# A text rendering marks the player's place with a background colour, which a model is shown as brackets.
HIGHLIGHT = re.compile(r"\x1b\[4[0-7][0-9;]*m(.*?)\x1b\[0m")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Refused(Exception):
    """A move that is against the rules, and has changed nothing."""


def _view(observation: Any, info: Json, actions: gymnasium.Space[Any], observations: gymnasium.Space[Any]) -> Json:
    space, shown = schema(actions), to_json(observation)
    mask = observation.get("action_mask") if isinstance(observation, dict) else None
    mask = info.get("action_mask") if mask is None else mask
    if mask is not None and isinstance(actions, gymnasium.spaces.Discrete):
        space = {"type": "integer", "enum": (np.flatnonzero(mask) + actions.start).tolist()}
    image = picture(observation)
    text = "You observe the image." if shown is None else f"You observe {json.dumps(shown)}."
    view = {"observation": shown, "text": text, "image": image, "space": space}
    return view if image else view | {"observation_space": schema(observations)}


def _move(space: gymnasium.Space[Any], action: Any) -> Any:
    move = from_json(space, action)
    if not space.contains(move):
        raise Refused(f"{json.dumps(action)} is not in {space}")
    return move


def _outcome(observation: Any, reward: Any, terminated: Any, truncated: Any) -> Json:
    ends = {"terminated": bool(terminated), "truncated": bool(truncated)}
    return {"observation": to_json(observation), "reward": float(reward)} | ends


class Solo:
    """A Gymnasium environment, for one player."""

    def __init__(self, name: str, players: list[str], settings: Json, render: str | None) -> None:
        if len(players) != 1:
            raise ValueError(f"{name} takes one player, and the team has {len(players)}")
        self.env, self.players = gymnasium.make(name, render_mode=render, **settings), players

    def reset(self, seed: int) -> None:
        self.observation, self.info = self.env.reset(seed=seed)
        self.is_over = False

    def turn(self) -> list[str]:
        return [] if self.is_over else self.players

    def observe(self, role: str) -> Json:
        view = _view(self.observation, self.info, self.env.action_space, self.env.observation_space)
        frame: Any = self.env.render() if self.env.render_mode else None
        if isinstance(frame, str):
            view["text"] += "\n" + COLOUR.sub("", HIGHLIGHT.sub(r"[\1]", frame))
        return view | {"image": picture(frame) or view["image"]}

    def step(self, role: str, action: Any) -> Json:
        self.observation, reward, terminated, truncated, self.info = self.env.step(_move(self.env.action_space, action))
        self.is_over = terminated or truncated
        return _outcome(self.observation, reward, terminated, truncated)


class Table:
    """A PettingZoo environment. Players are its agents by name, or else in order."""

    def __init__(self, name: str, players: list[str], settings: Json) -> None:
        import pettingzoo  # type: ignore[import-untyped]

        self.env = pettingzoo.make("aec", name, **settings)
        agents = self.env.possible_agents
        if len(players) != len(agents):
            raise ValueError(f"{name} takes {len(agents)} players, and the team has {len(players)}")
        self.players = dict(zip(agents, agents if set(agents) == set(players) else players, strict=True))

    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)

    def turn(self) -> list[str]:
        while self.env.agents and any(self.env.last(observe=False)[2:4]):
            self.env.step(None)
        return [self.players[self.env.agent_selection]] if self.env.agents else []

    def observe(self, role: str) -> Json:
        env, agent = self.env, self.env.agent_selection
        return _view(env.observe(agent), env.infos[agent], env.action_space(agent), env.observation_space(agent))

    def step(self, role: str, action: Any) -> Json:
        env, agent = self.env, self.env.agent_selection
        env.step(_move(env.action_space(agent), action))
        others = {self.players[other]: float(reward) for other, reward in env.rewards.items() if other != agent}
        own = _outcome(env.observe(agent), env.rewards[agent], env.terminations[agent], env.truncations[agent])
        return own | {"rewards": others}
