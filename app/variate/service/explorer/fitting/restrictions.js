// The parameters that a fit holds or bounds. Each family keeps its own, for the comparison.
// A restriction is `{fixed, bounds}` as in a request, but a bound is the text in its box.

import { Problem } from "../api.js";
import { activeParameters, alternativesTo, isNumber } from "../catalogue.js";
import { element, find } from "../dom.js";
import { formatNumber } from "../format.js";
import { change, state } from "../store.js";
import { checkValues, plainNumber, whyNoNumber } from "../values.js";

const SIDES = ["lower", "upper"];

export const NO_RESTRICTION = { fixed: {}, bounds: {} };

/** The restriction of the family on screen. A parameter is held where its slider is. */
export function restrictionOf({ family, parameters, restrictions }) {
  const { fixed, bounds } = restrictions[family.family] ?? NO_RESTRICTION;
  const isHeld = (p) =>
    !p.differentiable || [p, ...alternativesTo(p, family)].some(({ name }) => name in fixed);
  const numbers = activeParameters({ family, parameters }).filter(isNumber);
  const isBounded = (p) => !isHeld(p) && bounds[p.name]?.some((text) => text.trim());
  return {
    fixed: Object.fromEntries(numbers.filter(isHeld).map(({ name }) => [name, parameters[name]])),
    bounds: Object.fromEntries(numbers.filter(isBounded).map(({ name }) => [name, bounds[name]])),
  };
}

/** The families' restrictions, with this one for the family on screen. */
export const restrictionsWith = (restriction) => ({
  ...state.restrictions,
  [state.family.family]: restriction,
});

/** The fields of a request. It throws if a box has no number. */
export function fieldsFor(family, { fixed, bounds }) {
  checkValues(
    { parameters: fixed },
    family.parameters.filter(({ name }) => name in fixed),
  );
  const ends = ([name, texts]) => {
    const end = (text, side) => {
      if (!text.trim()) return null;
      if (Number.isNaN(plainNumber(text)))
        throw new Problem(whyNoNumber(`The ${SIDES[side]} bound of ${name}`, text));
      return plainNumber(text);
    };
    return [name, texts.map(end)];
  };
  const fields = { fixed, bounds: Object.fromEntries(Object.entries(bounds).map(ends)) };
  return Object.fromEntries(
    Object.entries(fields).filter(([, field]) => Object.keys(field).length),
  );
}

export function describe({ fixed, bounds }) {
  const held = Object.entries(fixed).map(([name, x]) => `${name} held at ${formatNumber(x, 17)}`);
  const bounded = Object.entries(bounds).map(([name, [lower, upper]]) =>
    [lower, name, upper].filter(Boolean).join(" ≤ "),
  );
  return [...held, ...bounded].join(", ");
}

function row({ name, differentiable }) {
  const hold = element("input", { type: "checkbox", name, disabled: !differentiable });
  const boxes = SIDES.map((side, position) =>
    element("input", {
      ariaLabel: `${side} bound of ${name}`,
      placeholder: position ? "at most" : "at least",
    }),
  );
  const label = element("label", {}, hold, element("code", {}, name));
  const node = element("div", {}, label, ...boxes, element("small"));
  node.oninput = () => {
    const {
      fixed: { [name]: _, ...fixed },
      bounds,
    } = restrictionOf(state);
    if (hold.checked) fixed[name] = state.parameters[name];
    const texts = boxes.map((box) => box.value);
    change({ restrictions: restrictionsWith({ fixed, bounds: { ...bounds, [name]: texts } }) });
  };
  return { name, node, hold, boxes };
}

let rows = [];

export function showRestriction(isNewFamily) {
  const restriction = restrictionOf(state);
  const numbers = activeParameters(state).filter(isNumber);
  if (
    isNewFamily ||
    rows.map(({ name }) => name).join() !== numbers.map(({ name }) => name).join()
  ) {
    rows = numbers.map(row);
    find("#restrictions div").replaceChildren(...rows.map(({ node }) => node));
    find("#restrictions").hidden = !rows.length;
  }
  for (const { name, node, hold, boxes } of rows) {
    const value = restriction.fixed[name];
    hold.checked = value !== undefined;
    node.lastChild.hidden = !hold.checked;
    node.lastChild.textContent =
      typeof value === "number" ? `held at ${formatNumber(value, 17)}` : "held";
    for (const [side, box] of boxes.entries()) {
      box.hidden = hold.checked;
      if (box !== document.activeElement) box.value = restriction.bounds[name]?.[side] ?? "";
    }
  }
}
