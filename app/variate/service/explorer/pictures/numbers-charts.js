// Draws the panels of a distribution of single numbers.

import { activeParameters } from "../catalogue.js";
import { find, small } from "../dom.js";
import { formatCount } from "../format.js";
import { frameHolding } from "./axes.js";
import { showsEachCount } from "./frame.js";
import { bars, dots, line, plot, seriesColour } from "./plot.js";
import { drawStatistics } from "./statistics.js";

const MOST_GRADIENTS = 8;

const chart = (id) => find(`#${id} .chart`);

/** Shows a panel's chart, or else the note on why it has none. */
function hasChart(id, has) {
  chart(id).hidden = !has;
  find(`#${id} .absent`).hidden = has;
  return has;
}

// On a logarithmic axis, it is x times the density whose area is a probability.
const asArea = (x, density, { isLog }) => (isLog ? density.map((y, i) => y * x[i]) : density);
const densityAxis = ({ isLog }) => ({
  rangemode: "tozero",
  title: isLog ? "x · density" : undefined,
});
const across = (frame) => ({ frame, title: frame.isLog ? "x, on a log scale" : undefined });

/**
 * A curve with a gap at a pole. An end of the support may round to just inside it, where the curve
 * is finite, but so high that the rest would look flat.
 */
function withoutPoles(x, y, ends) {
  const isEnd = (i) => ends.some((end) => Math.abs(x[i] - end) <= 1e-15 * Math.abs(end));
  const rest = y.filter((height, i) => Number.isFinite(height) && !isEnd(i));
  const limit = 10 * Math.max(...rest.map(Math.abs));
  return y.map((height, i) => (isEnd(i) && limit > 0 && Math.abs(height) > limit ? NaN : height));
}

export function drawNumbers({ frame, ends, panels }, state) {
  const bounded = ({ x, numbers }) => ({ x, numbers: withoutPoles(x, numbers, ends) });
  drawStatistics(panels.statistics, frame.isLog ? NaN : frame.to - frame.from);
  drawDensity(bounded(panels.density), frame);
  drawCdf(panels.cdf, frame);
  drawTail(panels.tail, frame);
  drawGradient(panels.gradient, frame, ends, state);
  drawHistogram("draws", panels.draws.bars, frame, bounded(panels.density));
  if (!panels.qq) return;
  drawHistogram("overlay", panels.overlay.bars, panels.overlay.frame, bounded(panels.overlay));
  drawQq(panels.qq);
}

function drawDensity({ x, numbers }, frame) {
  find("#density h2").textContent = frame.discrete ? "Mass" : "Density";
  if (frame.isTooNarrow) find("#density h2").append(" ", small("too narrow to draw to scale"));
  const name = frame.isLog ? "x · prob" : "prob";
  const trace = (showsEachCount(frame) ? bars : line)(x, asArea(x, numbers, frame), {
    name,
    filled: true,
  });
  plot(chart("density"), [trace], { x: across(frame), y: densityAxis(frame) });
}

function drawCdf({ x, numbers }, frame) {
  const trace = line(x, numbers, { name: "cdf", shape: showsEachCount(frame) ? "hv" : "linear" });
  plot(chart("cdf"), [trace], { x: across(frame), y: { range: [-0.02, 1.02] } });
}

function drawTail({ x, numbers, origin }, frame) {
  const distances = x.map((point) => point - origin);
  const levels = numbers.map((level) => level || NaN);
  if (!hasChart("tail", levels.filter(Boolean).length > 1)) return;
  plot(chart("tail"), [line(distances, levels, { name: "sf", dots: frame.discrete })], {
    x: { frame: frameHolding(distances, true), title: origin ? "x − median" : "x" },
    y: { frame: frameHolding(numbers, true), title: "P(X > x)" },
  });
}

function drawGradient({ x, gradient }, frame, ends, state) {
  const isArea = frame.isLog && state.gradient === "prob";
  const trace = (name, derivatives, position) => {
    const y = asArea(x, withoutPoles(x, derivatives.map(Number), ends), { isLog: isArea });
    const dash = position > 3 ? "dot" : undefined;
    return line(x, y, {
      name: `∂/∂${name}`,
      colour: seriesColour(position),
      dash,
      dots: showsEachCount(frame),
    });
  };
  const traces = activeParameters(state).flatMap(({ name, event_rank }, position) => {
    const rows = gradient[name];
    if (!rows) return [];
    if (!event_rank) return [trace(name, rows, position)];
    return rows[0].map((_, k) =>
      trace(
        `${name}[${k}]`,
        rows.map((row) => row[k]),
        k,
      ),
    );
  });
  find("#gradient h2 small").textContent =
    traces.length > MOST_GRADIENTS ? `the first ${MOST_GRADIENTS}` : "";
  if (!hasChart("gradient", traces.length > 0)) return;
  const y = { title: isArea ? "x · derivative" : undefined };
  plot(chart("gradient"), traces.slice(0, MOST_GRADIENTS), { x: across(frame), y, legend: true });
}

export function drawHistogram(id, { x, y, width, outside }, frame, density) {
  find(`#${id} h2 small`).textContent = outside ? `${formatCount(outside)} out of view` : "";
  const traces = [bars(x, y, { name: "observed", opacity: density ? 0.35 : 0.6, width })];
  if (density) {
    const curve = asArea(density.x, density.numbers, frame);
    const name = frame.isLog ? "x · prob" : "prob";
    traces.push(line(density.x, curve, { name, dots: showsEachCount(frame) }));
  }
  plot(chart(id), traces, { x: across(frame), y: densityAxis(frame) });
}

function drawQq({ numbers, observed }) {
  const both = [...numbers, ...observed].filter(Number.isFinite);
  const ends = [Math.min(...both), Math.max(...both)];
  const hasHeavyTail = ends[0] > 0 && ends[1] > 20 * observed[observed.length >> 1];
  const frame = frameHolding(ends, hasHeavyTail);
  const traces = [
    line(ends, ends, { name: "a perfect fit", colour: "--muted", dash: "dot" }),
    dots(numbers, observed, { name: "quantile" }),
  ];
  plot(chart("qq"), traces, {
    x: { frame, title: "the distribution’s quantile" },
    y: { frame, title: "your value" },
    hovermode: "closest",
  });
}
