// Plotly, dressed in the page's colours. A colour is the name of a CSS variable.

import { formatNumber } from "./format.js";
import { roundStep } from "./frame.js";

const style = () => getComputedStyle(document.body);
const paint = (colour) => style().getPropertyValue(colour).trim();
const withGaps = (numbers) => numbers.map((x) => (Number.isFinite(x) ? x : null));

export const seriesColour = (position) => `--series-${position % 3}`;

export function line(x, y, { name, colour = "--accent", filled, shape, dash, dots }) {
  return {
    type: "scatter", mode: dots ? "lines+markers" : "lines", name, x, y: withGaps(y),
    line: { color: paint(colour), width: dots || dash ? 1.25 : 2.25, shape, dash, simplify: false },
    marker: { size: 5 },
    fill: filled ? "tozeroy" : "none", fillcolor: `${paint(colour)}22`,
  };
}

export function bars(x, y, { name, opacity }) {
  return { type: "bar", name, x, y: withGaps(y), marker: { color: paint("--accent"), opacity } };
}

export function dots(x, y, { name }) {
  const marker = { color: paint("--accent"), size: 6, opacity: 0.65 };
  return { type: "scatter", mode: "markers", name, x: withGaps(x), y, marker };
}

/** A logarithmic axis with a few round labels, however little or much it spans. */
export function logAxis(numbers, title) {
  const shown = numbers.filter((x) => x > 0 && x < Infinity);
  const [least, greatest] = [Math.min(...shown), Math.max(...shown)];
  const decades = Math.log10(greatest) - Math.log10(least);
  const multiples = (step, from) =>
    Array.from({ length: 8 }, (_, i) => (Math.floor(from / step) + i) * step);
  const powers = multiples(Math.ceil(decades / 4.5), Math.log10(least)).map((power) => 10 ** power);
  let tickvals = powers;
  if (decades < 2) tickvals = powers.flatMap((power) => [power, 2 * power, 5 * power]);
  if (decades < 1) tickvals = multiples(roundStep((greatest - least || least) / 4), least);
  tickvals = tickvals.filter((x) => x > 0 && x < Infinity);
  return { type: "log", title, tickvals, ticktext: tickvals.map((x) => formatNumber(x, 9)) };
}

function axis({ title, ...options } = {}) {
  return {
    type: "linear", gridcolor: `${paint("--line")}99`, zerolinecolor: paint("--line"),
    // Fixed, so that a finger on a chart scrolls the page.
    fixedrange: true, automargin: true, nticks: 6, tickangle: 0, ticklabelstandoff: 4,
    exponentformat: "e", minexponent: 5, hoverformat: ".6~g",
    title: { text: title, standoff: 6, font: { size: 11 } }, ...options,
  };
}

export function plot(node, traces, { x, y, legend = false, hovermode = "x unified" }) {
  const layout = {
    xaxis: axis(x), yaxis: axis(y), hovermode, bargap: 0.08,
    margin: { l: 36, r: 6, t: 8, b: 24 },
    font: { family: style().fontFamily, size: 11, color: paint("--muted") },
    paper_bgcolor: paint("--card"), plot_bgcolor: paint("--card"),
    hoverlabel: { bordercolor: paint("--line"), font: { color: paint("--ink") } },
    showlegend: legend, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
  return Plotly.react(node, traces, layout, { displayModeBar: false, responsive: true });
}
