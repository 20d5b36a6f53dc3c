// The family's card: a box for each parameter, and a slider for each that is one number.

import { navigate } from "../address.js";
import {
  activeParameters,
  alternativesTo,
  drawsVectors,
  isNumber,
  isOptional,
  parametersOf,
  titleOf,
} from "../catalogue.js";
import { button, element, find } from "../dom.js";
import { seriesColour } from "../pictures/plot.js";
import { state, subscribe } from "../store.js";
import { readValue, writeValue } from "../values.js";
import { convert, isConvertible } from "./alternatives.js";
import { allowedValue, trackFor } from "./tracks.js";

let rows = [];
// The input that the user is working. It must not be rewritten under their hands.
let source = null;

function set(changes, input) {
  source = input;
  const parameters = parametersOf(state.family, { ...state.parameters, ...changes });
  navigate({ parameters, isDragging: input?.type === "range" });
  source = null;
}

function box(parameter) {
  const { name } = parameter;
  const properties = { id: `box-${name}`, name, spellcheck: false, autocomplete: "off" };
  // Not of type "number", which silently drops the comma of 1,5.
  const node = element(isNumber(parameter) ? "input" : "textarea", properties);
  node.setAttribute("aria-describedby", `about-${name} problem`);
  node.oninput = () => set({ [name]: readValue(parameter, node.value) }, node);
  function update() {
    if (source !== node) node.value = writeValue(state.parameters[name], true);
    // Room for every digit, so that an exponent is never out of sight.
    node.style.setProperty("--length", node.value.length);
    if (isNumber(parameter)) return;
    node.style.height = 0;
    node.style.height = `${node.scrollHeight + 2}px`;
  }
  return { node, update };
}

function slider(parameter) {
  const { name } = parameter;
  const node = element("input", { type: "range", ariaLabel: `${name} slider` });
  let track;
  node.oninput = () => set({ [name]: allowedValue(name, track, node.valueAsNumber, state) }, node);
  // A drag that ends where it began is no "change".
  node.onchange = node.onpointerup = node.onkeyup = () => state.isDragging && navigate({});
  function update() {
    if (source !== node) {
      track = trackFor(parameter, state.parameters);
      Object.assign(node, { min: track.min, max: track.max, step: track.step });
    }
    const value = state.parameters[name];
    if (Number.isFinite(value) && value !== track.value(node.valueAsNumber))
      node.value = track.at(value);
    node.ariaValueText = value;
  }
  return { node, update };
}

function swapButton(from, to, refusal) {
  function swap() {
    const value = convert(state.parameters[from.name], from, to);
    if (value === null) {
      refusal.textContent = `No value of ${to.name} means the same as this one of ${from.name}.`;
      return;
    }
    set({ [from.name]: undefined, [to.name]: value });
    find(`#box-${to.name}`).focus();
  }
  return button(swap, `use ${to.name}`);
}

/** Adds an optional parameter, or leaves it out. */
function optionButton({ name, example }) {
  const isUsed = name in state.parameters;
  function toggle() {
    set({ [name]: isUsed ? undefined : example });
    find(`#option-${name}`).focus();
  }
  const node = button(toggle, isUsed ? `leave out ${name}` : `add ${name}`);
  return Object.assign(node, { id: `option-${name}` });
}

const about = ({ name, description }) =>
  element("p", { id: `about-${name}`, className: "note" }, description.replaceAll("`", ""));

const unusedRow = (parameter) =>
  element("div", { className: "parameter" }, optionButton(parameter), about(parameter));

function row(parameter, position) {
  const { name } = parameter;
  const inputs = isNumber(parameter) ? [box(parameter), slider(parameter)] : [box(parameter)];
  const refusal = element("p", { className: "problem", role: "alert" });
  const alternatives = alternativesTo(parameter, state.family).filter(isConvertible);
  const swaps = isConvertible(parameter)
    ? alternatives.map((to) => swapButton(parameter, to, refusal))
    : [];
  const node = element(
    "div",
    { className: "parameter" },
    element("label", { htmlFor: `box-${name}` }, name),
    ...inputs.map((input) => input.node),
    about(parameter),
    ...swaps,
    ...(isOptional(parameter, state.family) ? [optionButton(parameter)] : []),
    refusal,
  );
  node.style.setProperty("--series", `var(${seriesColour(position)})`);
  function update() {
    refusal.textContent = "";
    for (const input of inputs) input.update();
  }
  return { node, update };
}

function showFamily({ family, unknownFamily }) {
  const isKnown = unknownFamily === null;
  const isCounted =
    family.discrete && !drawsVectors(family) && !family.support.includes("integers");
  document.title = isKnown ? `${titleOf(family)} · Variate` : "Variate";
  find("#family").textContent = isKnown ? titleOf(family) : "Choose a family";
  find("#about").hidden = find("#fitting").hidden = !isKnown;
  find("#summary").textContent = family.summary.replaceAll("`", "");
  find("#support").textContent = (isCounted ? "the integers in " : "") + family.support;
  rows = activeParameters(state).map(row);
  const isUnused = (p) => isOptional(p, family) && !(p.name in state.parameters);
  const unused = family.parameters.filter(isUnused).map(unusedRow);
  find("#parameters").replaceChildren(...rows.map(({ node }) => node), ...unused);
}

export function setUpControls() {
  subscribe((hasChanged, before) => {
    const [names, namesBefore] = [state, before].map(({ parameters }) =>
      Object.keys(parameters).join(),
    );
    if (hasChanged("family", "unknownFamily") || names !== namesBefore) showFamily(state);
    if (hasChanged("parameters")) for (const { update } of rows) update();
    find("#ignore").hidden = !state.linkFaults.length || state.unknownFamily !== null;
  });
  find("#ignore").onclick = () => {
    navigate({});
    find("#family").focus();
  };
}
