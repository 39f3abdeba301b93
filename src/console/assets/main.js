// Shows the page that the address names, and keeps it alive until the address changes.

import { Refusal, complain, pause, token, view } from "./api.js";
import { Drafts } from "./drafts.js";
import "./forms.js";
import { List } from "./lists.js";
import { poll } from "./polls.js";
import { Scenes } from "./scenes.js";

const main = document.querySelector("main");
let leaving = new AbortController();

/** @param {string} id @returns {Node} */
const template = (id) => document.getElementById(id).content.cloneNode(true);

/** @param {string} why */
function signIn(why) {
  main.replaceChildren(template("sign-in"));
  const form = main.querySelector("form");
  form.querySelector("output").textContent = why;
  form.elements.token.focus();
  form.addEventListener("submit", () => {
    token.set(form.elements.token.value);
    route();
  });
}

/** @param {AbortSignal} signal */
function enliven(signal) {
  const [element, place] = [main.querySelector("[data-list]"), document.getElementById("drafts")];
  const list = element && new List(element, signal);
  const drafts = place && new Drafts(place, main.querySelector("[data-run]").dataset.run, list, signal);
  const stage = main.querySelector(".pane [data-scenes]");
  const scenes = stage && new Scenes(stage, signal);
  const keepUp = () => {
    const standing = document.getElementById("standing")?.dataset;
    document.title = `${main.querySelector("h1")?.textContent.slice(0, 60) ?? "Run"} · callboard`;
    if (!standing) return;
    const [news, state] = [document.getElementById("news"), main.querySelector("#standing .badge").textContent];
    if (news.textContent !== state) news.textContent = state;
    list?.grow(Number(standing[element.dataset.list]), standing.live === "1");
    scenes?.grow(Number(standing.scenes));
    drafts?.keepUp(Number(standing.round), standing.live === "1");
  };
  main.addEventListener("polled", keepUp, { signal });
  main.querySelectorAll("[data-poll]").forEach((part) => poll(part, signal));
}

async function route() {
  leaving.abort();
  complain();
  const { signal } = (leaving = new AbortController());
  const [path, search] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(search);
  if (query.has("token")) {
    token.set(query.get("token"));
    query.delete("token");
    history.replaceState(null, "", `#${path}`);
  }
  if (!token.get()) return signIn("");
  if (/[^!-~]/.test(token.get())) return signIn("A token has no spaces or curly quotes.");
  const [run, focused] = [path.match(/^\/runs\/(\w+)$/)?.[1], document.activeElement?.id];
  document.querySelectorAll(".top a").forEach((link, place) => (link.ariaCurrent = place === Number(path === "/workers") ? "page" : null));
  try {
    const page = path === "/workers" ? template("workers") : await view(`/views/${run ? `runs/${run}` : "home"}?${query}`, signal);
    // From one tab to another the rest stays, with whatever is typed there.
    if (run && main.querySelector("[data-run]")?.dataset.run === run) {
      [".tabs", ".pane"].forEach((part) => main.querySelector(part).replaceWith(page.querySelector(part)));
    } else main.replaceChildren(page);
    if (document.activeElement === document.body) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
    enliven(signal);
  } catch (error) {
    if (error.status === 401) return signIn("That is not this server's token.");
    if (error instanceof Refusal) {
      return main.replaceChildren(Object.assign(document.createElement("p"), { className: "empty", textContent: error.message }));
    }
    complain(error);
    await pause(1000);
    if (!signal.aborted) route();
  }
}

addEventListener("hashchange", route);
route();
