"""Holds requests to the types in the providers' own SDKs, with no key that those do not know."""

import json
import sys
from collections.abc import Iterable

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import BaseModel, ConfigDict, TypeAdapter


class GeminiRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    contents: list[gemini.Content]
    systemInstruction: gemini.Content
    generationConfig: gemini.GenerationConfig
    tools: list[gemini.Tool] = []


def plain(value):
    """Lists are validated only as they are read."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in value]
    return value


def typed(kind):
    adapter = TypeAdapter(kind)

    def validate(body):
        # Validation drops the keys that the type does not have.
        understood = plain(adapter.validate_python(body))
        assert understood == body, f"{json.dumps(understood)[:2000]} is not {json.dumps(body)[:2000]}"

    return validate


VALIDATORS = {
    "openai": typed(CompletionCreateParamsStreaming),
    "anthropic": typed(MessageCreateParamsStreaming),
    "gemini": lambda body: GeminiRequest.model_validate_json(json.dumps(body)),
}

with open(sys.argv[1]) as file:
    requests = [(provider, body) for provider, bodies in json.load(file).items() for body in bodies]
for provider, body in requests:
    VALIDATORS[provider](body)
print(f"{len(requests)} requests are valid")
