"use strict";
// The images that were dropped. The server escapes a card's text, and all else goes in by textContent.

const byId = (id) => document.getElementById(id);
const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;

const jobs = []; // Each has a file and a card, and in the end a row.
let model = null;
let working = false;
let unsaved = false;

async function loadModel() {
  model = await ask("model");
  document.title = `${model.name} - ordfast`;
  byId("about").textContent = model.about;
}

function ungraded(job, lead, cause = "") {
  const card = byId("ungraded").content.firstElementChild.cloneNode(true);
  card.querySelector(".lead").textContent = lead;
  card.querySelector(".cause").textContent = cause;
  card.querySelector(".name").textContent = job.name;
  return card;
}

// Read before it is sent, so that a fault of the file isn't taken for one of the server.
async function contentOf({ file, isFolder }) {
  if (isFolder) throw new Error("This is a folder. Open it, and drop the images that are in it.");
  if (!file.size) throw new Error("This file is empty.");
  if (file.size > model.max_body) await loadModel(); // The limit may have been raised since.
  if (file.size > model.max_body) {
    throw new Error(`This file is ${megabytes(file.size)}, and the server takes up to ${megabytes(model.max_body)}.`);
  }
  return file.arrayBuffer().catch(() => {
    throw new Error("This file can't be read. It may have been moved or changed.");
  });
}

async function grade(job) {
  let card;
  try {
    const { row, model_id, screening, card: markup } = await ask("card", await contentOf(job));
    card = new DOMParser().parseFromString(markup, "text/html").querySelector(".card");
    card.querySelector(".name").textContent = job.name;
    card.querySelector("img")?.setAttribute("alt", `The picture ${job.name}`);
    offerHeat(card, job.file, model_id);
    const rule = screening && { referred_from: screening.at_least, threshold: screening.threshold };
    job.row = { ...row, id: job.name, model_id, ...rule };
    if (model_id !== model.model_id) loadModel().catch(() => {}); // The server has been restarted.
  } catch (error) {
    if (error instanceof Outage) {
      job.outages += 1;
      throw error;
    }
    card = ungraded(job, "Not graded", error.message);
    card.dataset.reasons = "failed";
    job.row = { id: job.name, error: error.message, error_code: error.code ?? "unsupported" };
  }
  job.card.replaceWith(card);
  job.card = card;
  unsaved = true;
}

// One that failed goes last, in case the server never takes it.
const nextJob = () => jobs.filter((job) => !job.row).sort((a, b) => a.outages - b.outages)[0];

// One upload after another, until all are done or the server fails.
async function work() {
  if (working) return;
  working = true;
  byId("trouble").textContent = "";
  byId("retry").hidden = true;
  try {
    await loadModel();
    byId("sign-in").hidden = true;
    for (let job = nextJob(); job; job = nextJob()) {
      await grade(job);
      summarise();
    }
  } catch (error) {
    byId("trouble").textContent = error.message;
    byId(error instanceof NoToken ? "sign-in" : "retry").hidden = false;
  }
  working = false;
}

function summarise() {
  const has = (job, reason) => job.card.dataset.reasons.split(" ").includes(reason);
  const graded = jobs.filter((job) => job.row && !job.row.error_code).length;
  const counts = [...byId("filter").options].slice(1).map((option) => [option.text, jobs.filter((job) => has(job, option.value)).length]);
  counts.push(["Waiting", jobs.filter((job) => !job.row).length]);
  const others = counts.filter(([, count]) => count).map(([name, count]) => ` ${name}: ${count}.`);
  byId("status").textContent = `Graded ${graded} of ${jobs.length}.${others.join("")}`;
  byId("tools").hidden = false;
  for (const job of jobs) job.card.hidden = Boolean(byId("filter").value) && !has(job, byId("filter").value);
}

function take(dropped) {
  if (!dropped.length) return;
  for (const job of dropped) {
    const namesakes = jobs.filter((other) => other.file.name === job.file.name).length;
    job.name = namesakes ? `${job.file.name} (${namesakes + 1})` : job.file.name;
    jobs.push(Object.assign(job, { outages: 0, card: ungraded(job, "Waiting…") }));
  }
  byId("results").prepend(...dropped.map((job) => job.card));
  byId("filter").value = "";
  summarise();
  work();
}

// A leading apostrophe keeps a spreadsheet from running text as a formula.
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^'*[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value));
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function save() {
  const rows = jobs.map((job) => job.row ?? { id: job.name, error: "It was still waiting.", error_code: "unreachable" });
  const fullest = rows.toSorted((a, b) => Object.keys(b).length - Object.keys(a).length);
  const columns = [...new Set(fullest.flatMap(Object.keys))];
  const lines = [columns, ...rows.map((row) => columns.map((name) => row[name]))];
  const text = lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "grades.csv" }).click();
  unsaved = false;
}

byId("files").onchange = (event) => {
  take([...event.target.files].map((file) => ({ file })));
  event.target.value = ""; // So that the same file can be chosen again.
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  work();
};
byId("retry").onclick = work;
byId("filter").onchange = summarise;
byId("save").onclick = save;
addEventListener("beforeunload", (event) => {
  if (unsaved || jobs.some((job) => !job.row)) event.preventDefault();
});
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  take(items.map((item) => ({ file: item.getAsFile(), isFolder: item.webkitGetAsEntry()?.isDirectory })));
};
work();
