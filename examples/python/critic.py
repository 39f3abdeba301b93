"""A role in Python, for `team.yaml` beside it: `python critic.py [NATS_URL]`."""

import sys
import time

import callboard

worker = callboard.Worker()


@worker.action
async def judge(context: callboard.Context) -> callboard.Answer:
    poem = await context.read("haiku.txt")
    flaw = await context.ask(f"Name the weakest word in this haiku:\n{poem}")
    mark = await context.ask_json(f"Mark it, given that flaw: {flaw}\n{poem}", {"type": "integer", "maximum": 10})
    day = await context.step("today", lambda: time.strftime("%F"))
    context.write("review.txt", f"{day}: {mark} of 10. {flaw}\n")
    return callboard.Answer(flaw, data={"mark": mark})


worker.run(*sys.argv[1:])
