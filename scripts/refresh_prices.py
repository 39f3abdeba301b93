#!/usr/bin/env python3
"""Rewrites src/budget/prices.json from the table in the latest release of LiteLLM, which pip downloads."""

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Row = dict[str, Any]

TARGET = Path(__file__).parent.parent / "src/budget/prices.json"
SAME_NAMES = [
    "openai",
    "anthropic",
    "gemini",
    "deepseek",
    "dashscope",
    "moonshot",
    "openrouter",
    "groq",
    "mistral",
    "xai",
]
PROVIDERS = {name: name for name in SAME_NAMES} | {"zai": "zhipu"}
RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "reasoning": "output_cost_per_reasoning_token",
}


def download() -> tuple[str, dict[str, Row]]:
    with tempfile.TemporaryDirectory() as folder:
        wheel_only = ["--quiet", "--no-deps", "--only-binary", ":all:", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *wheel_only, "litellm"], check=True)
        wheel = next(Path(folder).glob("*.whl"))
        with zipfile.ZipFile(wheel) as archive:
            table = archive.read("litellm/model_prices_and_context_window_backup.json")
        return wheel.name.split("-")[1], json.loads(table)


def rates(row: Row, suffix: str = "") -> Row:
    """Dollars for a million tokens. The source writes 0 for a rate that it does not know, so that is left out."""
    return {ours: round(row[theirs + suffix] * 1e6, 6) for ours, theirs in RATES.items() if row.get(theirs + suffix)}


def price(row: Row) -> Row | None:
    """The standard rates. Where they depend on the time of day, those are the dearest."""
    if ranges := row.get("tiered_pricing"):
        tiers = [rates(tier) | {"above": int(tier["range"][0])} for tier in ranges]
    else:
        starts = (re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key) for key in row)
        tiers = [rates(row) | rates(row, found[1]) | {"above": int(found[2]) * 1000} for found in starts if found]
        tiers.insert(0, rates(row) | {"above": 0})
    if row["mode"] == "embedding":
        tiers = [tier | {"output": 0} for tier in tiers]
    if not all("input" in tier and "output" in tier for tier in tiers):
        return None
    base, *higher = sorted(tiers, key=lambda tier: int(tier["above"]))
    further = {"max_tokens": row.get("max_output_tokens"), "tiers": higher}
    return {key: value for key, value in (base | further).items() if value or key == "output"}


def main() -> None:
    version, table = download()
    models = {}
    for name, row in table.items():
        theirs = row.get("litellm_provider", "")
        if theirs in PROVIDERS and row.get("mode") in ("chat", "embedding") and (found := price(row)):
            models[f"{PROVIDERS[theirs]}/{name.removeprefix(theirs + '/')}"] = [row.get("max_input_tokens"), found]
    lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(models.items()))
    head = f'''  "source": "LiteLLM {version} by Berri AI (MIT)",\n  "date": "{datetime.date.today()}",'''
    TARGET.write_text(f"""{{\n{head}\n  "models": {{\n{lines}\n  }}\n}}\n""")
    print(f"{len(models)} models, from LiteLLM {version}")


if __name__ == "__main__":
    main()
