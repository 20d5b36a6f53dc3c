// How far a slider goes: its parameter's constraint, and its relations to the other parameters.

import { rounded } from "../format.js";

const linear = (min, max, step) => ({ min, max, step, at: Number, value: (x) => rounded(x, 15) });

/** Each relation that the catalogue lists, as a lesser and a greater parameter. */
function relationsOf(family) {
  const relations = family.parameters.flatMap(({ name, above, between, at_least, at_most }) => [
    { lesser: above, greater: name, isStrict: true },
    { lesser: between?.[0] ?? at_least, greater: name },
    { lesser: name, greater: between?.[1] ?? at_most },
  ]);
  return relations.filter(({ lesser, greater }) => lesser && greater);
}

/** A slider's ends and step, and the way between its position and the parameter. */
export function trackFor({ name, constraint, example, differentiable, between }, parameters) {
  const value = Number.isFinite(parameters[name]) ? parameters[name] : example;
  if (!differentiable) {
    const reach = Math.ceil(Math.max(5 * Math.abs(example), 2 * Math.abs(value)));
    return linear(constraint === "integer" ? -reach : 0, reach, 1);
  }
  const [low, high] = (between ?? []).map((end) => parameters[end]);
  if (high - low > 0 && high - low < Infinity) return linear(low, high, (high - low) / 100);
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
  return {
    min: centre - 1.3,
    max: centre + 1.3,
    step: 0.01,
    at,
    value: (x) => rounded(10 ** x, 3),
  };
}

/** The value at a slider's position, or the nearest one that the other parameters allow. */
export function allowedValue(name, track, position, { family, parameters }) {
  let value = track.value(position);
  for (const { lesser, greater, isStrict } of relationsOf(family)) {
    const side = (name === greater) - (name === lesser);
    const other = parameters[side > 0 ? lesser : greater];
    if (!side || typeof other !== "number") continue;
    // A step short of the other, though never further from it than the slider already is.
    const step = track.value(track.at(other) + side * track.step);
    const isNearer = side * (parameters[name] - other) > 0 && side * (step - parameters[name]) > 0;
    const limit = !isStrict ? other : isNearer ? parameters[name] : step;
    if (side * (value - limit) < 0) value = limit;
  }
  return value;
}
