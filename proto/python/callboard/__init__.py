"""Roles for callboard, written in Python. Routing, the budget, providers and retries stay with callboard."""

from .context import Answer, Context, Message, ModelError
from .worker import Worker

__all__ = ["Answer", "Context", "Message", "ModelError", "Worker"]
