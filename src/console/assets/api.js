// Requests to the server. The token goes in a header and never in a cookie, so another site can send none with it.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (/** @type {string} */ value) => sessionStorage.setItem("token", value.trim()),
};

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} options @returns {Promise<Response>} */
export async function request(path, options = {}) {
  const response = await fetch(path, { ...options, headers: { authorization: `Bearer ${token.get()}` } });
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json()).error);
}

/**
 * A view, whose text the server has escaped.
 * @param {string} path @param {AbortSignal} [signal] @returns {Promise<DocumentFragment>}
 */
export async function view(path, signal) {
  const template = document.createElement("template");
  template.innerHTML = await (await request(path, { signal })).text();
  return template.content;
}

/** Says what is wrong, or with nothing that all is well again. @param {Error} [error] */
export function complain(error) {
  if (error?.name === "AbortError") return;
  const words = error instanceof Refusal ? error.message : "The server does not answer.";
  document.getElementById("trouble").textContent = error ? words : "";
}

/** @param {number} milliseconds @returns {Promise<void>} */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
