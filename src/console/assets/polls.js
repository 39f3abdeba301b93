// Parts of a page that are drawn again when they change. A child that has not changed stays, with its focus and its input.

import { complain, pause, view } from "./api.js";

const BRISK = 400;
const IDLE = 2000;

/** @type {WeakMap<Element, string>} */
const sources = new WeakMap();

/** @param {Element} part @param {DocumentFragment} fresh */
function patch(part, fresh) {
  const old = new Map([...part.children].map((child) => [sources.get(child), child]));
  const children = [...fresh.children].map((child) => {
    sources.set(child, child.outerHTML);
    return old.get(child.outerHTML) ?? child;
  });
  const [kept, hadFocus] = [new Set(children), part.contains(document.activeElement)];
  const focused = document.activeElement.id;
  old.forEach((child) => kept.has(child) || child.remove());
  children.forEach((child, place) => part.children[place] === child || part.insertBefore(child, part.children[place] ?? null));
  if (!hadFocus || part.contains(document.activeElement)) return;
  // Never a button, so that a second Enter approves nothing unread.
  (document.getElementById(focused) ?? part.querySelector(".question pre") ?? part.querySelector("h1"))?.focus();
}

/** @param {HTMLElement} part @param {AbortSignal} signal */
export async function poll(part, signal) {
  let wasDown = false;
  while (!signal.aborted) {
    try {
      patch(part, await view(part.dataset.poll, signal));
      part.dispatchEvent(new Event("polled", { bubbles: true }));
      if (wasDown) complain();
      wasDown = false;
    } catch (error) {
      wasDown = true;
      complain(error);
    }
    const done = new AbortController();
    const acted = new Promise((resolve) => document.addEventListener("acted", resolve, { signal: done.signal }));
    await Promise.race([acted, pause(document.querySelector('[data-live="1"]') && !document.hidden ? BRISK : IDLE)]);
    done.abort();
  }
}
