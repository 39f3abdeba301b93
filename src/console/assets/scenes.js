// A world's scenes, one at a time, under a slider. At its end the slider keeps up with a live run.

import { complain, view } from "./api.js";

export class Scenes {
  #shown = -1;
  #isLoading = false;

  /** @param {HTMLElement} element @param {AbortSignal} signal */
  constructor(element, signal) {
    Object.assign(this, { element, signal, slider: element.querySelector("input") });
    this.slider.addEventListener("input", () => this.#show(), { signal });
  }

  /** @param {number} count */
  grow(count) {
    this.element.classList.toggle("empty", count === 0);
    if (count === 0) return;
    const wasAtEnd = this.slider.value === this.slider.max;
    this.slider.max = String(count - 1);
    if (wasAtEnd) this.slider.value = this.slider.max;
    this.#show();
  }

  async #show() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      while (this.#shown !== this.slider.valueAsNumber) {
        const place = this.slider.valueAsNumber;
        const scene = await view(`${this.element.dataset.scenes}/${place}`, this.signal);
        this.slider.ariaValueText = scene.querySelector("h2")?.textContent ?? null;
        this.element.lastElementChild.replaceChildren(scene);
        this.#shown = place;
      }
    } catch (error) {
      complain(error);
    }
    this.#isLoading = false;
  }
}
