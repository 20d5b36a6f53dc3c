// Converts a parameter to another way of giving it, so that the distribution stays the same.

import { rounded } from "../format.js";

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const dot = (a, b) => sum(a.map((x, i) => x * b[i]));
const mapNested = (x, f) => (Array.isArray(x) ? x.map((item) => mapNested(item, f)) : f(x));
const timesTranspose = (rows) => rows.map((a) => rows.map((b) => dot(a, b)));

function cholesky(matrix) {
  const factor = matrix.map(() => matrix.map(() => 0));
  for (const [i, row] of factor.entries()) {
    for (let j = 0; j <= i; j++) {
      const rest = matrix[i][j] - dot(row, factor[j]);
      row[j] = i === j ? Math.sqrt(rest) : rest / factor[j][j];
    }
  }
  return factor;
}

/** The inverse of a positive definite matrix, by forward substitution in its Cholesky factor. */
function inverse(matrix) {
  const factor = cholesky(matrix);
  const column = (_, j) => {
    const solution = [];
    for (const [i, row] of factor.entries())
      solution.push(((i === j) - dot(solution, row)) / row[i]);
    return solution;
  };
  return timesTranspose(factor.map(column));
}

function softmax(logits) {
  const weights = logits.map((x) => Math.exp(x - Math.max(...logits)));
  return weights.map((weight) => weight / sum(weights));
}

// For each parameter that stands instead of a usual one, the way there and the way back.
const CONVERSIONS = {
  logits: {
    from: (probs) =>
      Array.isArray(probs) ? probs.map(Math.log) : Math.log(probs) - Math.log1p(-probs),
    to: (logits) => (Array.isArray(logits) ? softmax(logits) : 1 / (1 + Math.exp(-logits))),
  },
  precision_matrix: { from: inverse, to: inverse },
  scale_tril: { from: cholesky, to: timesTranspose },
};

export const isConvertible = ({ name, instead_of }) => !instead_of || name in CONVERSIONS;

function converted(value, from, to) {
  const usual = from.instead_of ? CONVERSIONS[from.name].to(value) : value;
  const result = to.instead_of ? CONVERSIONS[to.name].from(usual) : usual;
  // A 0.3 that has been there and back should read 0.3.
  return mapNested(result, (x) => (Math.abs(rounded(x, 10) / x - 1) < 1e-15 ? rounded(x, 10) : x));
}

/** The value of `to` that means the same, or null if there is none. */
export function convert(value, from, to) {
  if (typeof value === "string") return null;
  const result = converted(value, from, to);
  // Only the ratios of a vector's probabilities matter, so they need not come back as they were.
  if (from.event_rank === 1) return result.some(Number.isNaN) ? null : result;
  // An invalid matrix does not come back, and nor do log odds whose probability rounds to 1.
  const [sent, back] = [value, converted(result, to, from)].map((x) => [x].flat(2));
  const tolerance = 1e-6 * Math.max(...sent.map(Math.abs));
  const isSame =
    sent.length === back.length && sent.every((x, i) => Math.abs(x - back[i]) <= tolerance);
  return isSame && [result].flat(2).every(Number.isFinite) ? result : null;
}
