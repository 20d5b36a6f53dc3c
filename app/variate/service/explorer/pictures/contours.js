// A density on a grid, as the share of the draws on the denser side of each contour.

import { quantileOf, sorted } from "./frame.js";

const CELLS = 56;
const SHARES = [0.1, 0.3, 0.5, 0.7, 0.9];

/** The middles of the cells across a frame. */
export const gridIn = ({ from, to }) =>
  Array.from({ length: CELLS }, (_, i) => from + ((i + 0.5) * (to - from)) / CELLS);

const cellOf = (x, { from, to }) => Math.floor((CELLS * (x - from)) / (to - from));

/** For each log density, the share of the draws where it is greater: exact at each of the SHARES. */
export function enclosedShares(logDensities, atDraws) {
  const ascending = sorted(atDraws);
  const levels = SHARES.map((share) => quantileOf(ascending, 1 - share));
  return logDensities.map((height) => {
    const above = levels.filter((level) => level > height).length;
    const i = Math.min(Math.max(above, 1), SHARES.length - 1);
    const share =
      SHARES[i] +
      ((height - levels[i]) * (SHARES[i - 1] - SHARES[i])) / (levels[i - 1] - levels[i]);
    return Number.isFinite(share) ? share : null;
  });
}

/** Whether enough cells lie within the outermost contour for the grid to resolve it. */
export const hasContours = (shares) =>
  shares.filter((share) => share !== null && share < SHARES.at(-1)).length > CELLS / 2;

export const asRows = (cells) =>
  Array.from({ length: CELLS }, (_, i) => cells.slice(i * CELLS, (i + 1) * CELLS));

const spreadOf = (ascending) => quantileOf(ascending, 0.75) - quantileOf(ascending, 0.25);

/** Whether one coordinate all but decides the other, so that a grid cannot resolve the density. */
export function lieOnCurve(xs, ys) {
  const decides = (a, b) => {
    const ordered = [...a.keys()].sort((i, j) => a[i] - a[j]).map((i) => b[i]);
    const jumps = sorted(ordered.slice(1).map((x, i) => Math.abs(x - ordered[i])));
    return quantileOf(jumps, 0.75) <= 0.1 * spreadOf(sorted(b));
  };
  return decides(xs, ys) || decides(ys, xs);
}

/** The shares for a Gaussian kernel estimate of the density, with Scott's (1992) bandwidth. */
export function estimatedShares(across, up) {
  const kernels = ({ values, frame }) => {
    const bandwidth = (spreadOf(sorted(values)) / 1.349) * values.length ** (-1 / 6);
    const grid = gridIn(frame);
    return values.map((x) => grid.map((at) => Math.exp(-0.5 * ((at - x) / bandwidth) ** 2)));
  };
  const [columns, rows] = [kernels(across), kernels(up)];
  const heights = new Array(CELLS * CELLS).fill(0);
  for (const [draw, row] of rows.entries()) {
    for (const [i, weight] of row.entries()) {
      if (weight > 1e-6)
        for (let j = 0; j < CELLS; j++) heights[i * CELLS + j] += weight * columns[draw][j];
    }
  }
  const heightAt = (x, draw) => {
    const [i, j] = [cellOf(up.values[draw], up.frame), cellOf(x, across.frame)];
    return Math.min(i, j) >= 0 && Math.max(i, j) < CELLS ? heights[i * CELLS + j] : 0;
  };
  return enclosedShares(heights.map(Math.log), across.values.map(heightAt).map(Math.log));
}
