// One fit: its request, and a refusal in the user's terms.

import { Problem } from "../api.js";
import { isNumber } from "../catalogue.js";
import { quoted } from "../format.js";
import { checkValues } from "../values.js";
import { fieldsFor } from "./restrictions.js";

const QUANTILES = [0.5, 0.9, 0.99];

/** The service's words, with the pasted line for `value[2]`, and no advice meant for programs. */
function inUsersTerms(message, cells) {
  return message
    .replace(/\. If the values were rounded.*/, "")
    .replace(/^value /, "This sample ")
    .replace(/\bfixed\./g, "")
    .replace(/\bbounds\.(\w+)/g, "The bounds of $1")
    .replace(/ with `fixed`/g, "")
    .replaceAll("`", "")
    .replace(/value\[(\d+)\]/g, (_, row) => `Line ${cells[row].line}, ${quoted(cells[row].text)},`)
    .replace(/(?<![.?])$/, ".");
}

/** Multiples of `step` as the intervals that round to them: a row for each distinct one. */
function asRounded({ values, cells }, step) {
  const groups = [...Map.groupBy(values.keys(), (row) => values[row])];
  return {
    cells: groups.map(([, [row]]) => cells[row]),
    value: groups.map(([x]) => x - step / 2),
    value_upper: groups.map(([x]) => x + step / 2),
    weights: groups.map(([, rows]) => rows.length),
  };
}

/**
 * The fit of a family to the data, as rounded to multiples of `rounding` unless that is 0.
 * A refusal is a Problem whose status is 422.
 */
export async function fitFamily(api, family, data, restriction, rounding = 0) {
  const { cells, ...rows } = rounding
    ? asRounded(data, rounding)
    : { cells: data.cells, value: data.values };
  const options = family.discrete || rounding ? {} : { diagnostics: true };
  const body = { family: family.family, ...fieldsFor(family, restriction), ...options, ...rows };
  const reply = await api.post("fit", body).catch((error) => {
    throw error.status === 422 ? new Problem(inUsersTerms(error.message, cells)) : error;
  });
  checkValues({ family, parameters: reply.distribution });
  const isWrapped = family.periodic && (await isOutside(api, reply.distribution, data));
  return { family, restriction, rounding, isWrapped, reply };
}

/** Whether a value lies outside the fitted support. Only a family of angles allows that. */
async function isOutside(api, distribution, { values }) {
  const [lower, upper] = (await api.post("icdf", { distribution, value: [0, 1] })).numbers;
  const slack = 1e-9 * (upper - lower);
  return values.some((x) => x < lower - slack || x > upper + slack);
}

/**
 * Whether the Kolmogorov-Smirnov test rejects the fit at the 1% level. Its critical value is for
 * known parameters, so with fitted ones it rejects less often than that.
 */
export const isRejected = ({ reply }) => reply.ks * Math.sqrt(reply.n) > 1.63;

export const hasIntervals = (family) => family.parameters.every(isNumber);

/** The same fit with its intervals and some quantiles, which take much longer. */
export async function withIntervals(api, fit, confidence) {
  const body = { ...fit.reply.request.body, confidence, quantiles: QUANTILES };
  return { ...fit, intervals: await api.post("fit", body) };
}
