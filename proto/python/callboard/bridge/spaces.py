"""Gymnasium's spaces as JSON Schemas, and their values as JSON."""

import base64
import io
import math
from typing import Any

import numpy as np
from gymnasium import spaces
from PIL import Image

SMALLEST_IMAGE = 16
"""In pixels a side. Anything smaller is a board."""


def _array(items: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    for length in reversed(shape):
        items = {"type": "array", "items": items, "minItems": length, "maxItems": length}
    return items


def _range(kind: str, low: float, high: float) -> dict[str, Any]:
    bounds = {"minimum": low, "maximum": high}
    return {"type": kind} | {key: bound for key, bound in bounds.items() if math.isfinite(bound)}


def schema(space: spaces.Space[Any]) -> dict[str, Any]:
    """An array's items get the widest of their bounds, so the space itself has the last word."""
    match space:
        case spaces.Discrete():
            return _range("integer", int(space.start), int(space.start + space.n - 1))
        case spaces.Box():
            kind = "number" if space.low.dtype.kind == "f" else "integer"
            return _array(_range(kind, (space.low.min() + 0).item(), (space.high.max() + 0).item()), space.shape)
        case spaces.MultiDiscrete():
            highest = int((space.start + space.nvec).max()) - 1
            return _array(_range("integer", int(space.start.min()), highest), space.shape)
        case spaces.MultiBinary():
            return _array(_range("integer", 0, 1), space.shape)
        case spaces.Text():
            return {"type": "string", "minLength": space.min_length, "maxLength": space.max_length}
        case spaces.Tuple():
            parts = [schema(part) for part in space.spaces]
            return {"type": "array", "prefixItems": parts, "minItems": len(parts), "maxItems": len(parts)}
        case spaces.Dict():
            fields = {name: schema(part) for name, part in space.spaces.items()}
            return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        case spaces.Sequence():
            return {"type": "array", "items": schema(space.feature_space)}
    return {}


def from_json(space: spaces.Space[Any], value: Any) -> Any:
    """A value that fits the space's schema, in the types that its environment takes."""
    match space:
        case spaces.Discrete():
            return int(value)
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary():
            return np.asarray(value, dtype=space.dtype)
        case spaces.Tuple():
            return tuple(map(from_json, space.spaces, value))
        case spaces.Dict():
            return {name: from_json(part, value[name]) for name, part in space.spaces.items()}
        case spaces.Sequence():
            return tuple(from_json(space.feature_space, item) for item in value)
    return value


def is_image(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype != np.uint8 or value.ndim < 2:
        return False
    return min(value.shape[:2]) >= SMALLEST_IMAGE and value.shape[2:] in [(), (3,), (4,)]


def to_json(value: Any) -> Any:
    """An image is left out, and so is a number that JSON does not have."""
    match value:
        case _ if is_image(value):
            return None
        case np.ndarray() | np.generic():
            return to_json(value.tolist())
        case dict():
            return {str(name): to_json(part) for name, part in value.items()}
        case list() | tuple():
            return [to_json(part) for part in value]
        case float() if not math.isfinite(value):
            return None
    return value


def picture(value: Any) -> str | None:
    """The image that `value` is, or the first among its fields, as a PNG in Base64."""
    if isinstance(value, dict):
        return next(filter(None, map(picture, value.values())), None)
    if not is_image(value):
        return None
    png = io.BytesIO()
    Image.fromarray(value).save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()
