// Plotly, dressed in the page's colours. A colour is the name of a CSS variable.

import { axisFor } from "./axes.js";

const style = () => getComputedStyle(document.body);
const paint = (colour) => style().getPropertyValue(colour).trim();
const withGaps = (numbers) => numbers.map((x) => (Number.isFinite(x) ? x : null));

export const seriesColour = (position) => `--series-${position % 4}`;

export function line(x, y, { name, colour = "--accent", filled, shape, dash, dots }) {
  return {
    type: "scatter",
    mode: dots ? "lines+markers" : "lines",
    name,
    x,
    y: withGaps(y),
    line: { color: paint(colour), width: dots || dash ? 1.25 : 2.25, shape, dash, simplify: false },
    marker: { size: 5 },
    fill: filled ? "tozeroy" : "none",
    fillcolor: `${paint(colour)}22`,
  };
}

/** With a `width`, `x` is each bar's left edge, as a middle would be rounded off on a log scale. */
export function bars(x, y, { name, opacity, width }) {
  const gap = { color: paint("--card"), width: width && x.length < 80 ? 0.75 : 0 };
  const marker = { color: paint("--accent"), opacity, line: gap };
  return { type: "bar", name, x, y: withGaps(y), width, offset: width && 0, marker };
}

export function dots(
  x,
  y,
  { name, colour = "--accent", size = 6, opacity = 0.65, symbol, ...more },
) {
  const marker = { color: paint(colour), size, opacity, symbol, line: { width: symbol ? 1.5 : 0 } };
  return { type: "scatter", mode: "markers", name, x: withGaps(x), y, marker, ...more };
}

/** Lines where `z` is 10, 30, 50, 70 and 90 per cent. */
export function contours(x, y, z) {
  const labelfont = { size: 11, color: paint("--ink") };
  return {
    type: "contour",
    name: "contours",
    x,
    y,
    z,
    showscale: false,
    hoverinfo: "skip",
    contours: {
      coloring: "none",
      start: 0.1,
      end: 0.91,
      size: 0.2,
      showlabels: true,
      labelformat: ".0%",
      labelfont,
    },
    line: { color: paint("--ink"), width: 1.1 },
  };
}

/** An axis is given by its `frame`, or else by plotly's own options. */
function axis({ frame, title, ...options } = {}, room) {
  const { title: text, ...framed } = frame ? axisFor(frame, room, title) : { title };
  return {
    type: "linear",
    gridcolor: `${paint("--line")}99`,
    zerolinecolor: paint("--line"),
    // Fixed, so that a finger on a chart scrolls the page.
    fixedrange: true,
    automargin: true,
    nticks: 6,
    ticks: "",
    tickangle: 0,
    ticklabelstandoff: 4,
    exponentformat: "e",
    minexponent: 5,
    hoverformat: ".6~g",
    title: { text, standoff: 6, font: { size: 11 } },
    ...framed,
    ...options,
  };
}

export function plot(node, traces, { x, y, legend = false, hovermode = "x unified" }) {
  const [width, height] = [node.clientWidth, node.clientHeight];
  const layout = {
    width,
    height,
    xaxis: axis(x, width - 70),
    yaxis: axis(y, 1.5 * height),
    hovermode,
    bargap: 0.08,
    margin: { l: 36, r: 14, t: 8, b: 24 },
    font: { family: style().fontFamily, size: 11, color: paint("--muted") },
    paper_bgcolor: paint("--card"),
    plot_bgcolor: paint("--card"),
    hoverlabel: {
      bgcolor: paint("--card"),
      bordercolor: paint("--line"),
      font: { color: paint("--ink") },
    },
    showlegend: legend,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
  return Plotly.react(node, traces, layout, { displayModeBar: false });
}
