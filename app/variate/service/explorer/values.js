// A parameter's value as text, in a box or in the address.
// Text that is no value stays in the state as a string, so that no other value stands in for it.

import { Problem } from "./api.js";
import { activeParameters, isNumber } from "./catalogue.js";
import { quoted } from "./format.js";

export const MOST_ENTRIES = 400;

const PLAIN = /^[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|Infinity)$/i;
const SHAPES = [
  null,
  "a list of numbers, such as [1, 2]",
  "a list of rows, such as [[1, 0], [0, 1]]",
];

/** The number that programs would read, or NaN. `Number` alone takes "" and "0x10" too. */
export function plainNumber(text) {
  const plain = text.trim().replaceAll("−", "-");
  return PLAIN.test(plain) ? Number(plain) : NaN;
}

/** Why `plainNumber` gives NaN. */
export function whyNoNumber(name, text) {
  if (!text.trim()) return `${name} is empty. Give it a number.`;
  const hint = text.includes(",") ? " Write decimals with a point, and no commas." : "";
  return `${name} is ${quoted(text)}, which is not a number.${hint}`;
}

function parseJson(text, reviver) {
  try {
    return JSON.parse(text, reviver);
  } catch {
    return null;
  }
}

function hasRank(x, rank) {
  if (rank === 0) return typeof x === "number" && !Number.isNaN(x);
  return Array.isArray(x) && x.length > 0 && x.every((item) => hasRank(item, rank - 1));
}

export function readValue(parameter, text) {
  if (parameter.isPart) {
    const part = parseJson(text);
    return part && typeof part === "object" ? part : text;
  }
  // Each word is quoted first, since JSON has no .5 and no Infinity.
  const json = text.replace(/[^\s,[\]]+/g, (word) => JSON.stringify(word));
  const value = parseJson(json, (_, x) => (typeof x === "string" ? plainNumber(x) : x));
  return hasRank(value, parameter.event_rank) ? value : text;
}

/** The exact text of a value. A `spaced` one has a line for each row. */
export function writeValue(value, spaced = false) {
  if (typeof value !== "object") return String(value).replace("e+", "e");
  if (!Array.isArray(value)) return JSON.stringify(value).replace(/[,:]/g, spaced ? "$& " : "$&");
  const space = typeof value[0] === "object" ? "\n " : " ";
  return `[${value.map((item) => writeValue(item, spaced)).join(spaced ? `,${space}` : ",")}]`;
}

function faultIn(parameter, value) {
  const { name } = parameter;
  if (typeof value !== "string") {
    const isTooLong = [value].flat(2).length > MOST_ENTRIES;
    return (
      isTooLong && `${name} has more than ${MOST_ENTRIES} numbers, which is this page’s limit.`
    );
  }
  if (isNumber(parameter)) return whyNoNumber(name, value);
  const shape = parameter.isPart ? "JSON, as in a request" : SHAPES[parameter.event_rank];
  return `${name} is ${value.trim() ? quoted(value) : "empty"}. It must be ${shape}.`;
}

/** Throws if one of these parameters has no value that can be sent. */
export function checkValues(state, parameters = activeParameters(state)) {
  const errors = parameters
    .map((p) => ({
      pointer: `/distribution/${p.name}`,
      detail: faultIn(p, state.parameters[p.name]),
    }))
    .filter(({ detail }) => detail);
  if (errors.length) throw new Problem(errors.map(({ detail }) => detail).join(" "), { errors });
}
