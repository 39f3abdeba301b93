// What a view asks for in its attributes: posting a form to the API, downloading, and loading a detail when it opens.

import { complain, request, view } from "./api.js";

/** The fields that are filled in, as the API takes them. @param {HTMLFormElement} form @returns {Promise<object>} */
async function body(form) {
  const fields = {};
  for (const field of form.elements) {
    const { name, value, type, dataset } = field;
    if (!name || !value) continue;
    if (type === "file") fields[name] = await field.files[0].text();
    else if (type === "number") fields[name] = Number(value);
    else fields[name] = "many" in dataset ? value.split(",").map((one) => one.trim()).filter(Boolean) : value;
    delete fields[dataset.replaces];
  }
  return fields;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (!form.dataset.post || form.ariaBusy) return;
  const output = form.querySelector("output");
  [form.ariaBusy, output.textContent] = ["true", ""];
  try {
    const response = await request(form.dataset.post, { method: "POST", body: JSON.stringify(await body(form)) });
    form.reset();
    if (response.status === 201) location.hash = `#/runs/${(await response.json()).run}`;
    setTimeout(() => document.dispatchEvent(new Event("acted")), 50);
  } catch (error) {
    output.textContent = error.message;
  }
  form.ariaBusy = null;
});

document.addEventListener("click", async ({ target: { dataset } }) => {
  if (!dataset?.download) return;
  complain();
  const content = await request(dataset.download).then((response) => response.blob()).catch(complain);
  if (!content) return;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: dataset.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
});

document.addEventListener(
  "toggle",
  async ({ target: details }) => {
    if (!details.open || !details.dataset.source || details.childElementCount > 1) return;
    const content = await view(details.dataset.source).catch(complain);
    if (content && details.childElementCount === 1) details.append(content);
  },
  true,
);
