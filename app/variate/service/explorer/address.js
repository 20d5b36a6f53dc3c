// What is on screen, and its spelling in the address: #family=pareto&scale=1&alpha=3

import { Problem } from "./api.js";
import { compositions, named, parametersOf, titleOf } from "./catalogue.js";
import { listed, quoted } from "./format.js";
import { change, state } from "./store.js";
import { readValue, writeValue } from "./values.js";

export const POINT_OPERATIONS = ["log_prob", "prob", "cdf", "sf", "log_cdf", "log_sf"];

const FIRST_FAMILY = "gamma";
const PANELS = [...document.querySelectorAll("[data-request]")].map((node) => node.dataset.request);

const oneOf = (names, usual) => ({
  usual,
  demand: `one of ${names.join(", ")}`,
  read: (text) => names.find((name) => name === text),
});
const wholeNumber = (usual) => ({
  usual,
  demand: "a whole number from 0 to 2^53 − 1",
  read: (text) => (/^\d+$/.test(text) && Number.isSafeInteger(+text) ? +text : undefined),
});
const OPTIONS = {
  gradient: oneOf(POINT_OPERATIONS, "prob"),
  seed: wholeNumber(1),
  curl: oneOf(PANELS, "statistics"),
  // The two coordinates of a vector that are drawn.
  x: wholeNumber(null),
  y: wholeNumber(null),
};

/** Shows what the address says. It is never rewritten here, even if it is wrong. */
export function openAddress() {
  // A link that was typed may have ? in place of #.
  const query = new URLSearchParams(location.search).has("family") ? location.search : "";
  const text = (location.hash || query).slice(1);
  // The plus of 1e+5 would be taken for a space.
  const fields = new URLSearchParams(text.replace(/(\de)\+/gi, "$1%2B"));
  const name = fields.get("family") ?? FIRST_FAMILY;
  const family = named(name) ?? named(FIRST_FAMILY);
  const given = family.parameters
    .filter((parameter) => fields.has(parameter.name))
    .map((parameter) => [parameter.name, readValue(parameter, fields.get(parameter.name))]);
  const option = ([key, { read, usual }]) => [key, read(fields.get(key)) ?? usual];
  change({
    family,
    parameters: parametersOf(family, Object.fromEntries(given)),
    ...Object.fromEntries(Object.entries(OPTIONS).map(option)),
    unknownFamily: named(name) ? null : name,
    linkFaults: [...new Set(fields.keys())]
      .map((key) => faultIn(key, fields, family))
      .filter(Boolean),
    isDragging: false,
  });
}

function faultIn(key, fields, family) {
  if (fields.getAll(key).length > 1) return `The link gives ${quoted(key)} more than once.`;
  if (Object.hasOwn(OPTIONS, key)) {
    const [{ read, demand }, text] = [OPTIONS[key], fields.get(key)];
    return (
      read(text) === undefined && `The link’s ${key} is ${quoted(text)}. It must be ${demand}.`
    );
  }
  const names = family.parameters.map(({ name }) => name);
  if (key === "family" || names.includes(key)) return null;
  return `The link has ${quoted(key)}, but ${titleOf(family)} takes ${listed(names)}.`;
}

/** Throws if the link that was opened is not understood in full. */
export async function checkLink({ linkFaults, unknownFamily }, api) {
  if (unknownFamily === null) {
    if (linkFaults.length) throw new Problem(linkFaults.slice(0, 3).join(" "));
    return;
  }
  if (named(unknownFamily, compositions)) {
    throw new Problem(`The API has ${quoted(unknownFamily)}, but this page has no picture of it.`);
  }
  // The service knows the nearest names, and scipy's.
  await api.post("mean", { distribution: { family: unknownFamily } }).catch((error) => {
    if (error.status !== 422) throw error;
    throw new Problem(`The link’s family ${error.errors[0].detail}`);
  });
}

/** A change by the user, which the address follows. Another family is a step in the history. */
export function navigate(changes) {
  const isStep = state.unknownFamily !== null || (changes.family ?? state.family) !== state.family;
  const coordinates = isStep ? { x: null, y: null } : {};
  change({ linkFaults: [], unknownFamily: null, isDragging: false, ...coordinates, ...changes });
  if (state.isDragging) return;
  const options = Object.keys(OPTIONS).filter((key) => state[key] !== OPTIONS[key].usual);
  const fields = new URLSearchParams([
    ["family", state.family.family],
    ...Object.entries(state.parameters).map(([name, value]) => [name, writeValue(value)]),
    ...options.map((key) => [key, state[key]]),
  ]);
  const readable = String(fields).replace(/%(2C|5B|5D)/g, decodeURIComponent);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${readable}`);
}
