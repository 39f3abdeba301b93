// A list of any length. It is a column of pages, of which only those near the screen hold anything. Items are asked for by
// their places, so after any break none is missing and none comes twice.

import { view } from "./api.js";

const PAGE = 50;
const PAGE_HEIGHT = 4000;
/** Browsers cannot lay out much more than this. */
const MOST_HEIGHT = 15_000_000;

export class List {
  #count = 0;
  /** @type {Set<HTMLElement>} */
  #near = new Set();
  /** @type {Set<HTMLElement>} */
  #loading = new Set();

  /** @param {HTMLElement} element @param {AbortSignal} signal */
  constructor(element, signal) {
    Object.assign(this, { element, signal, pane: element.parentElement });
    this.observer = new IntersectionObserver((entries) => entries.forEach((entry) => this.#moved(entry)), {
      root: this.pane,
      rootMargin: "2500px",
    });
    signal.addEventListener("abort", () => this.observer.disconnect());
  }

  /** Makes a change, and stays at the end if that was in view. @param {() => void} change */
  keepingEnd(change) {
    const { scrollHeight, scrollTop, clientHeight } = this.pane;
    const follows = this.follows && scrollHeight - scrollTop - clientHeight < 40;
    change();
    if (follows) this.pane.scrollTop = this.pane.scrollHeight;
  }

  /** @param {number} count @param {boolean} live */
  grow(count, live) {
    this.follows ||= live;
    this.#count = count;
    this.element.classList.toggle("empty", count === 0);
    const [pages, fresh] = [Math.ceil(count / PAGE), new DocumentFragment()];
    for (let place = this.element.childElementCount; place < pages; place++) {
      const page = fresh.appendChild(document.createElement("div"));
      page.dataset.from = String(place * PAGE);
      page.style.height = `${(Math.min(PAGE_HEIGHT, MOST_HEIGHT / pages) * Math.min(PAGE, count - place * PAGE)) / PAGE}px`;
      this.observer.observe(page);
    }
    this.keepingEnd(() => this.element.append(fresh));
    this.#near.forEach((page) => this.#fill(page));
  }

  /** @param {IntersectionObserverEntry} entry */
  #moved({ target: page, isIntersecting, boundingClientRect }) {
    if (isIntersecting) {
      this.#near.add(page);
      this.#fill(page);
    } else if (this.#near.delete(page)) {
      page.style.height = `${boundingClientRect.height}px`;
      page.replaceChildren();
    }
  }

  /** @param {HTMLElement} page */
  async #fill(page) {
    const start = Number(page.dataset.from);
    const [from, to] = [start + page.childElementCount, Math.min(start + PAGE, this.#count)];
    if (from >= to || this.#loading.has(page)) return;
    this.#loading.add(page);
    // The polls say when the server is away, and the next one that succeeds brings this round again.
    const items = await view(`${this.element.dataset.source}?from=${from}&to=${to}`, this.signal).catch(() => null);
    this.#loading.delete(page);
    if (!items || !this.#near.has(page) || start + page.childElementCount !== from) return;
    this.keepingEnd(() => {
      page.append(items);
      page.style.height = "";
    });
  }
}
