"use strict";
// A card's heat maps. Each costs as much as grading 123 images, so they are drawn when asked for.

function offerHeat(card, file, modelId) {
  const details = card.appendChild(document.getElementById("heat").content.firstElementChild.cloneNode(true));
  const [said, figure] = [details.querySelector("p"), details.querySelector("figure")];
  let asked = false;
  details.ontoggle = async () => {
    if (!details.open || asked) return;
    asked = true;
    said.textContent = "Drawing the map…";
    try {
      const found = await ask("explain", file);
      if (found.model_id !== modelId) throw new Error("The server now runs another model: drop the image again.");
      showHeat(figure, found);
      said.textContent = "";
    } catch (error) {
      said.textContent = `No heat map. ${error.message}`;
      asked = false;
    }
  };
}

function showHeat(figure, found) {
  const named = (grades) => (grades.length > 1 ? `${grades[0]} to ${grades.at(-1)}` : grades[0]);
  const maps = [found.heat_map, ...found.steps.map((step) => step.heat_map)];
  const choice = figure.querySelector("select");
  choice.add(new Option("Overall"));
  found.steps.forEach((step, index) => {
    const [lower, higher] = step.probabilities.map((share) => `${(100 * share).toFixed(1)}%`);
    choice.add(new Option(`Step ${index + 1}: ${named(step.lower)} (${lower}) or ${named(step.higher)} (${higher})`));
  });
  choice.onchange = () => (figure.querySelector("img").src = maps[choice.selectedIndex]);
  choice.onchange();
  figure.hidden = false;
}
