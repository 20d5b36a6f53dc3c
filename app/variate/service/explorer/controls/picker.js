// The dialog that lists the families in groups, and searches them.

import { bare, drawsVectors, families, titleOf } from "../catalogue.js";
import { button, element, find, findAll, small } from "../dom.js";
import { quoted } from "../format.js";
import { state } from "../store.js";

const dialog = find("#picker");
const search = find("#search");

const GROUPS = [
  "Any number",
  "Above a limit",
  "Between two limits",
  "Whole numbers",
  "Vectors and matrices",
];

function groupOf(family) {
  const [unlimited, above, between, whole, vectors] = GROUPS;
  if (drawsVectors(family)) return vectors;
  if (family.discrete) return whole;
  if (!family.support.startsWith("[")) return unlimited;
  return family.support.includes("∞") ? above : between;
}

/** The families that match, with the best match first. */
function matches(query) {
  const words = query.split(/\s+/).map(bare);
  const rank = (family) => {
    const name = bare(family.family);
    const text = bare(
      [name, family.summary, groupOf(family), ...family.parameters.map((p) => p.name)].join(),
    );
    const tests = [name === bare(query), name.startsWith(bare(query)), name.includes(bare(query))];
    return [...tests, words.every((word) => text.includes(word))].indexOf(true);
  };
  return families.filter((family) => rank(family) >= 0).sort((a, b) => rank(a) - rank(b));
}

function show(choose) {
  const entry = (family, ...more) => {
    const pick = () => {
      dialog.close();
      choose(family);
    };
    const node = button(pick, titleOf(family), ...more);
    return Object.assign(node, { value: family.family, ariaCurrent: family === state.family });
  };
  const group = (title) => {
    const entries = families
      .filter((family) => groupOf(family) === title)
      .map((family) => entry(family));
    return element("section", {}, element("h3", {}, title), ...entries);
  };
  const query = search.value.trim();
  const found = (family) => entry(family, small(family.summary.replaceAll("`", "")));
  const nodes = query ? matches(query).map(found) : GROUPS.map(group);
  find("#families").replaceChildren(...nodes);
  find("#no-match").textContent = nodes.length ? "" : `No family matches ${quoted(query)}.`;
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [search, ...findAll("#families button")];
  stops[stops.indexOf(document.activeElement) + step]?.focus();
}

export function setUpPicker(choose) {
  find("#family").onclick = () => {
    search.value = "";
    show(choose);
    dialog.showModal();
  };
  search.oninput = () => show(choose);
  find("#picker form").onsubmit = (event) => {
    event.preventDefault();
    if (search.value.trim()) find("#families button")?.click();
  };
  dialog.onkeydown = moveFocus;
  // A click on the backdrop has the dialog itself for its target.
  dialog.onclick = ({ target }) => target.matches("dialog, #close") && dialog.close();
}
