// The card of a fit's estimates, with their uncertainty.

import { titleOf } from "../catalogue.js";
import { fillList, find, small, tableRow } from "../dom.js";
import { digitsFor, formatCount, formatNumber, formatScore } from "../format.js";
import { hasIntervals, isRejected } from "./fit.js";

// For an estimate whose uncertainty is not known.
const MANY_DIGITS = 10;

/** An estimate, its standard error and its interval, each down to the error's second digit. */
export function estimateCells(estimate, error, interval) {
  const [lower, upper] = (interval ?? []).map((end) => Number(end ?? NaN));
  const resolution = [Number(error ?? NaN), (upper - lower) / 4].find((x) => x > 0 && x < Infinity);
  const format = (x) =>
    resolution && x
      ? formatNumber(x, digitsFor(x, resolution, 2), true)
      : formatNumber(x, MANY_DIGITS);
  return [
    format(Number(estimate)),
    error === null ? "–" : `± ${formatNumber(Number(error), 2, error !== 0)}`,
    interval ? `${format(lower)} to ${format(upper)}` : "",
  ];
}

function parameterRows({ distribution, standard_error, interval, at_bound }, fixed) {
  return Object.entries(distribution).flatMap(([name, estimate]) => {
    if (name === "family") return [];
    if (name in fixed) return [tableRow(name, formatNumber(estimate, 17), small("held"), "")];
    if (Array.isArray(estimate)) {
      return estimate.map((x, k) =>
        tableRow(`${name}[${k}]`, ...estimateCells(x, standard_error[name][k])),
      );
    }
    const [value, error, ends] = estimateCells(estimate, standard_error[name], interval?.[name]);
    const why = at_bound.includes(name) ? "on a bound" : "not defined";
    return [tableRow(name, value, standard_error[name] === null ? small(why) : error, ends)];
  });
}

/** A count's quantile moves in whole steps, which its interval shows and a standard error cannot. */
function countCells(estimate, _, interval) {
  const format = (x) => formatNumber(Number(x ?? NaN), MANY_DIGITS);
  return [format(estimate), "–", interval.map(format).join(" to ")];
}

function quantileRows({ quantiles, request }, { discrete }) {
  const row = (level, i) => {
    const { result, standard_error, lower, upper } = quantiles;
    const cellsOf = discrete ? countCells : estimateCells;
    const cells = cellsOf(result[i], standard_error[i], [lower[i], upper[i]]);
    return tableRow(`${100 * level}th percentile`, ...cells);
  };
  return quantiles ? request.body.quantiles.map(row) : [];
}

export function showEstimates(fit) {
  find("#estimates").hidden = !fit;
  if (!fit) return;
  const { family, restriction, rounding, isWrapped } = fit;
  const reply = fit.intervals ?? fit.reply;
  find("#estimates h2").textContent =
    `${titleOf(family)}, fitted to ${formatCount(reply.n)} ${reply.n > 1 ? "numbers" : "number"}`;
  find("#estimates th:has(select)").hidden = !hasIntervals(family);
  find("#estimated").replaceChildren(...parameterRows(reply, restriction.fixed));
  find("#percentiles").replaceChildren(...quantileRows(reply, family));
  const scores = [
    ["log likelihood", reply.log_likelihood],
    ["AIC", reply.aic],
    ["BIC", reply.bic],
  ];
  const distances = [
    ["Kolmogorov-Smirnov", reply.ks],
    ["Anderson-Darling", reply.anderson_darling],
  ];
  fillList(find("#estimates dl"), [
    ...scores.map(([name, x]) => [name, formatScore(x)]),
    ...distances
      .filter(([, x]) => x !== undefined)
      .map(([name, x]) => [name, formatNumber(Number(x), 3, true)]),
  ]);
  find("#remark").textContent = [
    isRejected(fit) &&
      "This fit is further from your data than chance explains, and the intervals assume that it is right. See the Q-Q plot.",
    rounding &&
      `Each value is taken as rounded to ${rounding > 1 ? `a multiple of ${rounding}` : "a whole number"}.`,
    isWrapped &&
      "Your values are taken as angles. Some lie more than half a turn from loc, so the Q-Q plot does not apply.",
  ]
    .filter(Boolean)
    .join(" ");
}
