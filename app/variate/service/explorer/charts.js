// Draws a scene.

import { fillList, find } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { bars, dots, line, logAxis, plot, seriesColour } from "./plot.js";
import { activeParameters } from "./state.js";

const FROM_ZERO = { rangemode: "tozero" };

const chart = (id) => find(`#${id} .chart`);

function across({ from, to, discrete }) {
  return { range: [from, to], dtick: discrete && to - from < 8 ? 1 : undefined };
}

export function drawScene({ frame, panels }, state) {
  const statistics = Object.entries(panels.statistics.results);
  fillList(find("#statistics dl"), statistics.map(([name, x]) => [name, formatNumber(Number(x))]));
  drawDensity(panels.density, frame);
  drawCdf(panels.cdf, frame);
  drawTail(panels.tail, frame);
  drawGradient(panels.gradient, frame, activeParameters(state).map(({ name }) => name));
  drawHistogram("draws", panels.draws.bars, panels.density, frame);

  find("#no-data").hidden = Boolean(panels.qq);
  find("#overlay").hidden = find("#qq").hidden = !panels.qq;
  if (panels.qq) {
    const { overlay } = panels;
    drawHistogram("overlay", overlay.bars, overlay, overlay.frame);
    drawQq(panels.qq);
  }
}

function drawDensity({ x, numbers }, frame) {
  find("#density h2").textContent = frame.discrete ? "Mass" : "Density";
  const trace = (frame.discrete ? bars : line)(x, numbers, { name: "prob", filled: true });
  plot(chart("density"), [trace], { x: across(frame), y: FROM_ZERO });
}

function drawCdf({ x, numbers }, frame) {
  const trace = line(x, numbers, { name: "cdf", shape: frame.discrete ? "hv" : "linear" });
  plot(chart("cdf"), [trace], { x: across(frame), y: { range: [-0.02, 1.02] } });
}

function drawTail({ x, numbers, origin }, frame) {
  const distances = x.map((point) => point - origin);
  const levels = numbers.map((level) => level || NaN);
  const hasTail = levels.filter(Boolean).length > 1;
  chart("tail").hidden = !hasTail;
  find("#tail .note").hidden = hasTail;
  if (!hasTail) return;
  plot(chart("tail"), [line(distances, levels, { name: "sf", dots: frame.discrete })], {
    x: logAxis(distances, origin ? "x − median" : "x"),
    y: logAxis(numbers, "P(X > x)"),
  });
}

function drawGradient({ x, gradient }, frame, sliderNames) {
  const traces = Object.entries(gradient).map(([name, derivatives]) => {
    const colour = seriesColour(sliderNames.indexOf(name));
    return line(x, derivatives.map(Number), { name: `∂/∂${name}`, colour, dots: frame.discrete });
  });
  plot(chart("gradient"), traces, { x: across(frame), legend: true });
}

function drawHistogram(id, { x, y, outside }, density, frame) {
  find(`#${id} h2 small`).textContent = outside ? `${formatCount(outside)} out of view` : "";
  const traces = [
    bars(x, y, { name: "observed", opacity: 0.35 }),
    line(density.x, density.numbers, { name: "prob", dots: frame.discrete }),
  ];
  plot(chart(id), traces, { x: across(frame), y: FROM_ZERO });
}

function drawQq({ numbers, observed }) {
  const both = [...numbers, ...observed].filter(Number.isFinite);
  const ends = [Math.min(...both), Math.max(...both)];
  const hasHeavyTail = ends[0] > 0 && ends[1] > 20 * observed[observed.length >> 1];
  const scale = hasHeavyTail ? logAxis(ends) : {};
  const traces = [
    line(ends, ends, { name: "a perfect fit", colour: "--muted", dash: "dot" }),
    dots(numbers, observed, { name: "quantile" }),
  ];
  plot(chart("qq"), traces, {
    x: { ...scale, title: "the distribution’s quantiles" },
    y: { ...scale, title: "your data" },
    hovermode: "closest",
  });
}
