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
  const [kept, focused] = [new Set(children), document.activeElement?.id];
  old.forEach((child) => kept.has(child) || child.remove());
  children.forEach((child, place) => part.children[place] === child || part.insertBefore(child, part.children[place] ?? null));
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
}

/** @param {HTMLElement} part @param {AbortSignal} signal */
export async function poll(part, signal) {
  while (!signal.aborted) {
    try {
      patch(part, await view(part.dataset.poll, signal));
      part.dispatchEvent(new Event("polled", { bubbles: true }));
      complain();
    } catch (error) {
      complain(error);
    }
    const done = new AbortController();
    const acted = new Promise((resolve) => document.addEventListener("acted", resolve, { signal: done.signal }));
    await Promise.race([acted, pause(document.querySelector('[data-live="1"]') && !document.hidden ? BRISK : IDLE)]);
    done.abort();
  }
}
