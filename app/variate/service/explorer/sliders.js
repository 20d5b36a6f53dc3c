// A slider and a number box for each parameter, shaped by its constraint.

import { button, element } from "./dom.js";
import { rounded } from "./format.js";

/** A slider's ends and step, and the way between its position and the parameter. */
function trackFor({ constraint, example, differentiable }, value) {
  const linear = (min, max, step) => ({ min, max, step, at: Number, value: Number });
  if (!differentiable) {
    const reach = Math.max(5 * example, 2 * Math.abs(value));
    return linear(constraint === "integer" ? -reach : 0, reach, 1);
  }
  if (constraint === "above_one") return linear(1.05, Math.max(4 * example, 2 * value), 0.05);
  if (constraint.includes("unit_interval")) return linear(0.005, 0.995, 0.005);
  if (constraint === "real") {
    const usual = 5 * (Math.abs(example) || 1);
    const isUsual = Math.abs(value - example) <= usual;
    const [centre, reach] = isUsual ? [example, usual] : [rounded(value, 2), Math.abs(value)];
    const step = 10 ** Math.floor(Math.log10(reach / 100));
    return linear(rounded(centre - reach, 2), rounded(centre + reach, 2), step);
  }
  const isUsual = value <= 0 || Math.abs(Math.log10(value / example)) <= 1.3;
  const centre = Math.log10(isUsual ? example : value);
  const at = (x) => Math.log10(Math.max(x, Number.MIN_VALUE));
  return { min: centre - 1.3, max: centre + 1.3, step: 0.01, at, value: (x) => rounded(10 ** x, 3) };
}

/** `onChange(value, isDragging)` follows both inputs, and `onSwap` goes to the rival parameter. */
export function slider(parameter, value, { colour, rival, onChange, onSwap }) {
  const { name, description } = parameter;
  const box = element("input", { id: `box-${name}`, name, type: "number", step: "any", value });
  const range = element("input", { type: "range", ariaLabel: `${name} slider` });
  let track;

  function placeAt(value) {
    track = trackFor(parameter, value);
    Object.assign(range, { min: track.min, max: track.max, step: track.step });
    range.value = track.at(value);
    range.ariaValueText = value;
  }
  range.oninput = range.onchange = (event) => {
    box.value = range.ariaValueText = track.value(range.valueAsNumber);
    onChange(box.valueAsNumber, event.type === "input");
  };
  box.oninput = () => {
    box.ariaInvalid = !Number.isFinite(box.valueAsNumber);
    if (!Number.isFinite(box.valueAsNumber)) return;
    placeAt(box.valueAsNumber);
    onChange(box.valueAsNumber, false);
  };
  placeAt(value);

  const title = element("div", {}, element("label", { htmlFor: box.id }, name));
  if (rival) title.append(button(onSwap, `use ${rival.name}`));
  const note = element("p", { className: "note" }, description);
  const row = element("div", { className: "parameter" }, title, box, range, note);
  row.style.setProperty("--series", `var(${colour})`);
  return row;
}
