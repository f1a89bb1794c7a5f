"use strict";
// A reviewer's grades, by the row that each is for. The page holds an image's name and its grade
// as cells of a CSV file, ready to be joined. A card whose file has changed has no image.

const form = dialog.querySelector("form");
const choice = form.querySelector("select");

class Worklist {
  constructor(section) {
    this.section = section;
    this.cards = [...section.querySelectorAll(".card")];
    this.grades = JSON.parse(section.dataset.grades); // Each is [name, cell].
    this.unkept = null; // The reviews, once the browser has refused to keep them.
    const find = (selector) => section.querySelector(selector);
    this.filters = [find(".reason"), find(".grade")];
    for (const filter of this.filters) filter.onchange = () => this.filter();
    find(".start").onclick = () => this.start();
    find(".save").onclick = () => this.save();
    for (const controls of section.querySelectorAll(".controls")) controls.hidden = false;
    addEventListener("storage", () => this.show()); // Another tab, perhaps with another part.
    addEventListener("beforeunload", (event) => this.unkept && event.preventDefault());
    addEventListener("pageshow", () => this.filter()); // A browser may restore the filters.
    this.show();
  }

  reviews() {
    try {
      return this.unkept ?? new Map(JSON.parse(localStorage.getItem(this.section.dataset.key)));
    } catch {
      return new Map();
    }
  }

  record(card, position) {
    const reviews = this.reviews();
    if (position === null) reviews.delete(card.dataset.row);
    else reviews.set(card.dataset.row, { image: card.dataset.image, position });
    try {
      localStorage.setItem(this.section.dataset.key, JSON.stringify([...reviews]));
      this.unkept = null;
    } catch {
      this.unkept = reviews;
    }
    this.show();
  }

  show() {
    const reviews = this.reviews();
    const open = this.cards.filter((card) => card.dataset.image);
    for (const card of open) {
      const position = reviews.get(card.dataset.row)?.position;
      const done = position === Number(card.dataset.grade) ? "Confirmed as" : "Corrected to";
      card.querySelector(".reviewed").textContent =
        position === undefined ? "" : `${done} grade ${this.grades[position][0]}`;
    }
    const count = open.filter((card) => reviews.has(card.dataset.row)).length;
    const toSave = this.toSave().length;
    let words = `${count} of ${open.length} reviewed.`;
    if (toSave > count) words += ` From other parts: ${toSave - count}.`;
    if (reviews.size > toSave) words += ` Left out, since the file has changed: ${reviews.size - toSave}.`;
    if (this.unkept) words += " This browser can't keep them: save before you leave.";
    this.section.querySelector(".progress").textContent = words;
    this.section.querySelector(".save").disabled = !toSave;
  }

  toSave() {
    const reviews = new Map(this.reviews());
    for (const { dataset } of this.cards) {
      if (!dataset.image) reviews.delete(dataset.row);
      else if (reviews.has(dataset.row)) reviews.get(dataset.row).image = dataset.image; // It may have moved.
    }
    return [...reviews.values()];
  }

  filter() {
    const [reason, grade] = this.filters.map((filter) => filter.value);
    for (const entry of this.section.querySelectorAll("[data-reasons]")) {
      const hasReason = !reason || entry.dataset.reasons.split(" ").includes(reason);
      entry.hidden = !(hasReason && (!grade || entry.dataset.grade === grade));
    }
    for (const group of this.section.querySelectorAll(".group")) {
      group.hidden = !group.querySelector("[data-reasons]:not([hidden])");
    }
  }

  start() {
    const reviews = this.reviews();
    const shown = this.cards.filter((card) => !card.hidden);
    const first = shown.find((card) => card.dataset.image && !reviews.has(card.dataset.row));
    if (shown.length) view(first ?? shown[0]);
  }

  save() {
    const lines = this.toSave().map(({ image, position }) => `${image},${this.grades[position][1]}`);
    const text = ["image,label", ...lines, ""].join("\r\n");
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: this.section.dataset.file }).click();
  }
}

const worklists = new Map([...document.querySelectorAll("[data-key]")].map((s) => [s, new Worklist(s)]));
const worklistOfViewed = () => worklists.get(viewed.closest("section"));

dialog.addEventListener("viewed", () => {
  const worklist = worklistOfViewed();
  form.hidden = !(worklist && viewed.dataset.image);
  if (form.hidden) return dialog.querySelector(".next").focus();
  choice.replaceChildren(...worklist.grades.map(([name]) => new Option(name)));
  choice.selectedIndex = worklist.reviews().get(viewed.dataset.row)?.position ?? Number(viewed.dataset.grade);
  choice.focus();
});
form.onsubmit = (event) => {
  event.preventDefault();
  worklistOfViewed().record(viewed, choice.selectedIndex);
  if (!step(1)) dialog.close();
};
form.querySelector(".undo").onclick = () => {
  worklistOfViewed().record(viewed, null);
  view(viewed);
};
choice.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!event.repeat) form.requestSubmit(); // A key that is held confirms nothing unseen.
};
