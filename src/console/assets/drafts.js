// Replies as they are written. They are not journalled, so each gives way to its message when its round ends.

import { pause, request } from "./api.js";

const MOST_DRAFTS = 6;
const LONGEST = 4000;

export class Drafts {
  /** @type {Map<string, {call: number, round: number, item: HTMLElement}>} */
  #drafts = new Map();
  #listening = false;

  /** @param {HTMLElement} element @param {string} run @param {import("./lists.js").List} list @param {AbortSignal} signal */
  constructor(element, run, list, signal) {
    Object.assign(this, { element, run, list, signal });
  }

  /** @param {number} round @param {boolean} live */
  keepUp(round, live) {
    for (const [key, draft] of this.#drafts) {
      if (live && draft.round >= round) continue;
      draft.item.remove();
      this.#drafts.delete(key);
    }
    if (!live || this.#listening) return;
    this.#listening = true;
    this.#listen().catch(() => pause(1000)).then(() => (this.#listening = false));
  }

  async #listen() {
    // Past every journalled event, so only the others come.
    const response = await request(`/v1/runs/${this.run}/events?after=${Number.MAX_SAFE_INTEGER}`, { signal: this.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read = await reader.read(); !read.done; read = await reader.read()) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop();
      const events = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
      this.list.keepingEnd(() => events.filter(({ event }) => event === "tokens").forEach((tokens) => this.#add(tokens)));
    }
  }

  /** @param {{role: string, action: string, job: ?string, call: number, round: number, text: string, reasoning: string}} tokens */
  #add({ role, action, job, call, round, text, reasoning }) {
    const key = JSON.stringify([role, job]);
    let draft = this.#drafts.get(key);
    if (!draft && this.#drafts.size >= MOST_DRAFTS) return;
    if (draft?.call !== call || draft.round !== round) {
      const item = Object.assign(document.createElement("article"), { className: "item draft" });
      item.append(document.createElement("header"), document.createElement("p"));
      item.firstChild.textContent = `${role} is writing · ${job ?? action}`;
      draft ? draft.item.replaceWith(item) : this.element.append(item);
      this.#drafts.set(key, (draft = { call, round, item }));
    }
    draft.item.lastChild.textContent = (draft.item.lastChild.textContent + reasoning + text).slice(-LONGEST);
  }
}
