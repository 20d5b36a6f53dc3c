// Fits every family that the data allow, and ranks them.

import { drawsVectors, families, isNumber } from "../catalogue.js";
import { listed, quoted } from "../format.js";
import { quantileOf, sorted, stepOf } from "../pictures/frame.js";
import { fitFamily } from "./fit.js";
import { NO_RESTRICTION } from "./restrictions.js";

// With quartiles this many steps apart, a density at a rounded value is as good as its probability.
const WIDE_SPREAD = 100;
const TIE = 1e-6;

/** Why a family is not even tried, if so. */
function obstacleTo(family, { fixed }, fraction, step, span) {
  if (drawsVectors(family))
    return "A draw is a vector or a matrix, and your data are single numbers.";
  if (family.discrete && fraction)
    return `Line ${fraction.line}, ${quoted(fraction.text)}, is not a whole number.`;
  if (family.discrete && step > 1)
    return `It gives a probability to each whole number, and yours are all multiples of ${step}.`;
  if (family.periodic && span > 2 * Math.PI)
    return "It takes the values as angles, and yours span more than one turn.";
  if (!family.parameters.every(isNumber))
    return "It has a parameter for each value, and so no shape to compare.";
  const needed = family.parameters
    .filter((p) => !p.differentiable && !(p.name in fixed))
    .map((p) => p.name);
  return (
    needed.length > 0 &&
    `It needs ${listed(needed)} from you. Choose the family, set that, and compare again.`
  );
}

/** The `fits`, best first, and the families that are `leftOut`, each with its reason. */
export async function compare(api, data, restrictions, onProgress) {
  const fraction = data.cells[data.values.findIndex((x) => !Number.isInteger(x))];
  const [ascending, step] = [sorted(data.values), stepOf(data.values)];
  // A density cannot be set against a probability, but the probability of rounding to a count can.
  const spread = quantileOf(ascending, 0.75) - quantileOf(ascending, 0.25);
  const rounding = !fraction && spread < WIDE_SPREAD * step ? step : 0;
  const span = ascending.at(-1) - ascending[0] + rounding;
  const [fits, leftOut] = [[], []];
  for (const [done, family] of families.entries()) {
    onProgress(done / families.length);
    const restriction = restrictions[family.family] ?? NO_RESTRICTION;
    const reason = obstacleTo(family, restriction, fraction, step, span);
    const outcome = reason
      ? { reason }
      : await attempt(api, family, data, restriction, family.discrete ? 0 : rounding);
    if (outcome.reason) leftOut.push({ family, ...outcome });
    else fits.push(outcome);
  }
  // Of equals, such as a geometric and a rounded exponential, the family of counts comes first.
  const score = ({ reply, family }) => reply.aic - TIE * family.discrete;
  fits.sort((a, b) => score(a) - score(b));
  return { fits, leftOut, isWhole: !fraction, step, rounding };
}

async function attempt(api, family, data, restriction, rounding) {
  try {
    return await fitFamily(api, family, data, restriction, rounding);
  } catch (error) {
    // Too expensive a fit concerns this family alone. Any other failure would be the next one's too.
    if (![413, 422, 504].includes(error.status)) throw error;
    return { reason: error.message };
  }
}
