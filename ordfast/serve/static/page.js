"use strict";
// All text from a file or from the server goes in by textContent, so none of it is read as markup.

const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const MOST_TRIES = 30;

let model = null;
let token = "";
let work = Promise.resolve(); // One upload after another, however many are dropped.

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

async function ask(path, file) {
  const headers = { Accept: "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (file) headers["Content-Type"] = "application/octet-stream";
  for (let tries = 1; ; tries++) {
    const reply = await fetch(path, { method: file ? "POST" : "GET", headers, body: file });
    if (reply.status === 503 && tries < MOST_TRIES) {
      await new Promise((wake) => setTimeout(wake, 1000 * (reply.headers.get("Retry-After") ?? 1)));
      continue;
    }
    if (reply.status === 401) byId("sign-in").hidden = false;
    const content = await reply.json();
    if (!reply.ok) throw new Error(reply.status === 401 ? "The token is missing or wrong" : content.error);
    return content;
  }
}

async function loadModel() {
  model = await ask("model");
  document.title = `${model.name} - ordfast`;
  byId("about").textContent = model.about;
  byId("sign-in").hidden = true;
  byId("status").textContent = "";
}

function warn(card, text) {
  add(card.querySelector(".warnings"), "li", text);
}

function showRow(card, row) {
  let verdict = `Grade ${row.grade}, with a confidence of ${percent(row.confidence)}.`;
  if (row.grade_low) verdict += ` Range: ${row.grade_low} to ${row.grade_high}.`;
  card.querySelector(".verdict").textContent = verdict;
  if (row.unfamiliar) {
    warn(card, "Unfamiliar: this is unlike the images that the model knows. Don't rely on its grade.");
  }
  if (row.flagged) {
    const { at_least: grade, threshold } = model.screening;
    const chance = `The probability of at least ${grade} is ${percent(row.at_least)}`;
    warn(card, `Flagged: ${chance}, and the threshold is ${percent(threshold)}.`);
  }
  for (const grade of model.grades) {
    const line = add(card.querySelector("tbody"), "tr");
    line.classList.toggle("given", grade === row.grade);
    add(line, "th", grade).scope = "row";
    const bar = add(line, "td");
    bar.className = "bar";
    add(bar, "div").style.width = percent(row[`p_${grade}`]);
    add(line, "td", percent(row[`p_${grade}`]));
  }
  card.querySelector(".details").hidden = false;
}

function showHeat(card, found) {
  const named = (grades) => (grades.length > 1 ? `${grades[0]} to ${grades.at(-1)}` : grades[0]);
  const maps = [found.heat_map, ...found.steps.map((step) => step.heat_map)];
  const choice = card.querySelector("select");
  add(choice, "option", "Overall");
  found.steps.forEach((step, index) => {
    const [lower, higher] = step.probabilities.map(percent);
    const sides = `${named(step.lower)} (${lower}) or ${named(step.higher)} (${higher})`;
    add(choice, "option", `Step ${index + 1}: ${sides}`);
  });
  choice.onchange = () => (card.querySelector(".heat").src = maps[choice.selectedIndex]);
  choice.onchange();
  card.querySelector(".picture").src = found.picture;
}

async function gradeAll(jobs) {
  const graded = [];
  for (const { card, file } of jobs) {
    try {
      if (!model) await loadModel();
      const answer = await ask("grade", file);
      if (answer.model_id !== model.model_id) await loadModel(); // The server has been restarted.
      showRow(card, answer.rows[0]);
      graded.push({ card, file });
    } catch (error) {
      card.querySelector(".verdict").textContent = "Not graded.";
      warn(card, error.message);
    }
  }
  const tally = `Graded ${graded.length} of ${jobs.length}.`;
  byId("status").textContent = `${tally} Drawing the heat maps…`;
  for (const { card, file } of graded) {
    try {
      showHeat(card, await ask("explain", file));
    } catch (error) {
      warn(card, `No heat map: ${error.message}`);
    }
  }
  byId("status").textContent = tally;
}

function take(files) {
  const jobs = [...files].map((file) => {
    const card = byId("result").content.firstElementChild.cloneNode(true);
    card.querySelector(".name").textContent = file.name;
    return { card, file };
  });
  if (!jobs.length) return;
  byId("results").prepend(...jobs.map((job) => job.card));
  byId("status").textContent = "Grading…";
  work = work.then(() => gradeAll(jobs));
}

const sayError = (error) => (byId("status").textContent = error.message);

byId("files").onchange = (event) => {
  take(event.target.files);
  event.target.value = ""; // So that the same file can be chosen again.
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  loadModel().then(() => byId("files").focus(), sayError);
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  take(event.dataTransfer.files);
};
loadModel().catch(sayError);
