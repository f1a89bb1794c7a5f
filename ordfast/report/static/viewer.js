"use strict";
// A card's picture opens it in the dialog, which steps through the cards of its section.

const dialog = document.querySelector("dialog");
let viewed = null;

const neighbours = () => [...viewed.closest("section").querySelectorAll(".card:not([hidden])")];

function view(card) {
  viewed = card;
  const copy = card.cloneNode(true);
  const button = copy.querySelector(".picture");
  const picture = Object.assign(document.createElement("div"), { className: "picture" });
  picture.append(...button.childNodes);
  button.replaceWith(picture);
  dialog.querySelector(".shown").replaceChildren(copy);
  const cards = neighbours();
  dialog.querySelector(".place").textContent = `${cards.indexOf(card) + 1} of ${cards.length}`;
  if (!dialog.open) dialog.showModal();
  dialog.dispatchEvent(new Event("viewed"));
}

// False at either end.
function step(by) {
  const cards = neighbours();
  const card = cards[cards.indexOf(viewed) + by];
  if (card) view(card);
  return Boolean(card);
}

document.addEventListener("click", (event) => {
  const picture = event.target.closest("section .picture");
  if (picture) view(picture.closest(".card"));
});
dialog.querySelector(".previous").onclick = () => step(-1);
dialog.querySelector(".next").onclick = () => step(1);
dialog.querySelector(".close").onclick = () => dialog.close();
dialog.addEventListener("close", () => viewed.querySelector(".picture").focus());
dialog.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!by) return;
  event.preventDefault();
  step(by);
});
