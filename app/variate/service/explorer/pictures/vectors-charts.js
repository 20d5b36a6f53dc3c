// Draws two coordinates of a distribution of vectors or matrices.

import { find } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { asRows, gridIn } from "./contours.js";
import { drawHistogram } from "./numbers-charts.js";
import { contours, dots, plot } from "./plot.js";
import { drawStatistics } from "./statistics.js";

const CAPTIONS = {
  exact:
    "The lines are contours of the density. A label is the share of the draws on the denser side.",
  estimated:
    "The API has no density for just these two coordinates, so the contours are estimated from the draws, " +
    "and are blurred at an edge. A label is the share of the draws on the denser side.",
  curve: "There are no contours, because the draws lie along a curve or crowd onto an edge.",
  flat: "There are no contours, because the density is the same all over the support.",
  masses:
    "Counts have no contours. A disc’s area is its share of the draws, and its ring is the exact probability.",
  counts: "Counts have no contours. A disc’s area is its share of the draws.",
  single: "Only one coordinate varies, so there is no picture of two.",
  constant: "Every draw is the same, so there is no picture.",
};

export function drawVectors({ coordinates, pair, joint, panels }) {
  drawStatistics(panels.statistics, Math.min(...pair.map(({ frame }) => frame.to - frame.from)));
  for (const [position, id] of ["across", "up"].entries()) {
    const coordinate = pair[position];
    find(`#${id}`).hidden = !coordinate;
    if (!coordinate) continue;
    const select = find(`#${id}-coordinate`);
    select.replaceChildren(...coordinates.map(({ name, index }) => new Option(name, index)));
    select.value = coordinate.index;
    find(`#${id} h2 span`).textContent = `Draws of ${coordinate.name}`;
    drawHistogram(id, coordinate.bars, coordinate.frame);
  }
  find("#joint .note").textContent = CAPTIONS[joint.kind];
  find("#joint .chart").hidden = find("#coordinates").hidden = pair.length < 2;
  if (pair.length === 2) drawJoint(pair, joint);
}

function drawJoint([across, up], { shares, logProbs }) {
  const node = find("#joint .chart");
  const traces = across.frame.discrete
    ? discs(across, up, logProbs, Math.min(node.clientWidth, node.clientHeight) - 60)
    : [dots(across.values, up.values, { name: "draws", size: 4, opacity: 0.35, hoverinfo: "x+y" })];
  if (shares) traces.push(contours(gridIn(across.frame), gridIn(up.frame), asRows(shares)));
  const isHidden = ({ values, frame }, draw) =>
    !(values[draw] >= frame.from && values[draw] <= frame.to);
  const outside = across.values.filter(
    (_, draw) => isHidden(across, draw) || isHidden(up, draw),
  ).length;
  if (outside) find("#joint .note").append(` Out of view: ${formatCount(outside)}.`);
  const [x, y] = [across, up].map(({ frame, name }) => ({ frame, title: name }));
  plot(node, traces, { x, y, hovermode: "closest" });
}

/** A disc for each pair of counts that was drawn, with a ring if its probability is known. */
function discs(across, up, logProbs, room) {
  const draws = [...across.values.keys()];
  const groups = [
    ...Map.groupBy(draws, (draw) => [across.values[draw], up.values[draw]].join()).values(),
  ];
  const [x, y] = [across, up].map(({ values }) => groups.map(([draw]) => values[draw]));
  const shares = groups.map((group) => group.length / draws.length);
  const cell = room / Math.max(...[across, up].map(({ frame }) => frame.to - frame.from));
  const [largest, greatest] = [Math.min(Math.max(0.85 * cell, 8), 80), Math.max(...shares)];
  const trace = (name, areas, options) => {
    const size = areas.map((area) => largest * Math.sqrt(area / greatest));
    return dots(x, y, { name, size, text: areas.map((area) => formatNumber(area, 4)), ...options });
  };
  const observed = trace("share of draws", shares, { opacity: 0.5 });
  if (!logProbs) return [observed];
  const masses = groups.map(([draw]) => Math.exp(logProbs[draw]));
  return [observed, trace("prob", masses, { colour: "--ink", symbol: "circle-open" })];
}
