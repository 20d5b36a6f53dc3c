// The table that compares the families.

import { titleOf } from "../catalogue.js";
import { button, element, find, findAll, small, tableRow } from "../dom.js";
import { formatNumber, formatScore } from "../format.js";
import { isRejected } from "./fit.js";
import { describe } from "./restrictions.js";

const statistic = (x) => (x === undefined ? "–" : formatNumber(Number(x), 3, true));

function fitRow(fit, best, choose) {
  const { aic, bic, log_likelihood, ks, anderson_darling } = fit.reply;
  const name = element(
    "span",
    {},
    button(() => choose(fit), titleOf(fit.family)),
    small(describe(fit.restriction)),
  );
  const lag = fit === best ? "best" : `+${formatScore(Math.max(aic - best.reply.aic, 0))}`;
  const row = tableRow(
    name,
    lag,
    ...[aic, bic, log_likelihood].map(formatScore),
    statistic(ks),
    statistic(anderson_darling),
  );
  row.onclick = ({ target }) => target.matches("button") || choose(fit);
  return row;
}

function reasonRow([reason, members]) {
  const names = members.map(({ family }) => titleOf(family)).join(", ");
  const row = tableRow(names, element("p", {}, reason));
  row.lastChild.colSpan = 6;
  return row;
}

function whoCompetes({ isWhole, step, rounding }) {
  if (!isWhole) return "Your values are not all whole numbers, so the continuous families compete.";
  if (step > 1) {
    const how = rounding ? ", fitted as if rounded to those" : "";
    return `Your values are all multiples of ${step}, so the continuous families compete${how}.`;
  }
  const how = rounding
    ? " The continuous ones are fitted as if rounded, to put all on one scale."
    : "";
  return `Your values are whole numbers, so discrete and continuous families both compete.${how}`;
}

function remarkOn(ranking) {
  const { fits, leftOut } = ranking;
  if (!fits.length) return ["No family fits these numbers."];
  const counts = `The table ranks ${fits.length}, and ends with the reasons why ${leftOut.length} are left out.`;
  const warning = "Even the best is further from your data than chance explains. ";
  return [
    isRejected(fits[0]) ? element("strong", {}, warning) : "",
    `${whoCompetes(ranking)} ${counts}`,
  ];
}

export function showRanking(ranking, choose) {
  find("#ranking").hidden = !ranking;
  const { fits = [], leftOut = [] } = ranking ?? {};
  find("#kinds").replaceChildren(...(ranking ? remarkOn(ranking) : []));
  find("#fitted").replaceChildren(...fits.map((fit) => fitRow(fit, fits[0], choose)));
  const reasons = [...Map.groupBy(leftOut, ({ reason }) => reason)].sort(
    ([, a], [, b]) => a.length - b.length,
  );
  const title = element(
    "tr",
    {},
    element("th", { colSpan: 7, scope: "rowgroup" }, "Left out, and why"),
  );
  find("#left-out").replaceChildren(title, ...reasons.map(reasonRow));
}

/** Marks the row whose fit is on screen. */
export function markChosen(ranking, fit) {
  const isChosen = ({ family, restriction }) =>
    family === fit?.family && restriction === fit.restriction;
  for (const [place, row] of findAll("#fitted tr").entries())
    row.ariaCurrent = isChosen(ranking.fits[place]);
}
