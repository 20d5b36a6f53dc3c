// Which stretch of the x axis to show, and the points and bins in it.

import { rounded } from "./format.js";

/** The levels of the quantiles that `frameAround` takes. */
export const LANDMARKS = [0, 0.001, 0.25, 0.75, 0.999, 1];

/** The least of 1, 2 and 5 times a power of ten that is at least `size`. */
export function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}

/** Nearly all of the mass, though no more of a heavy tail than leaves the bulk in sight. */
export function frameAround([lower, first, left, right, last, upper], discrete) {
  const reach = right > left ? 6 * (right - left) : Infinity;
  let [from, to] = [Math.max(first, left - reach), Math.min(last, right + reach)];
  const width = to - from || (discrete ? 1 : Math.abs(from) || 1);
  if (!Number.isFinite(width)) throw new RangeError("This distribution is too wide to draw.");
  if (from - lower < width / 3) from = lower;
  if (upper - to < width / 3) to = upper;
  const margin = discrete ? 0.6 : width / 25;
  return { from: from - margin, to: to + margin, discrete };
}

/** Round numbers across the frame. Each `corner` joins them, so that jumps and peaks are sharp. */
export function pointsIn({ from, to, discrete }, corners = []) {
  const step = discrete ? Math.ceil((to - from) / 120) : roundStep((to - from) / 300);
  const first = Math.floor(from / step);
  const length = Math.min(Math.ceil(to / step) - first + 1, 400);
  const grid = Array.from({ length }, (_, i) => rounded((first + i) * step, 15));
  const beside = ([x, side]) => [x, rounded(x + (side * step) / 100, 15)];
  const extra = discrete ? [] : corners.flatMap(beside).filter((x) => x >= from && x <= to);
  return [...new Set([...grid, ...extra])].sort((a, b) => a - b);
}

/** Bars on the density's scale, with the count of values that lie outside them all. */
export function histogram(values, { from, to, discrete }, lower) {
  const ideal = (to - from) / Math.min(Math.max(2 * Math.sqrt(values.length), 10), 60);
  const width = discrete ? Math.ceil((to - from) / 120) : roundStep(ideal);
  // An edge at the support's end, or the first bar would be half empty.
  const edge = discrete ? -0.5 : lower >= from ? lower : 0;
  const start = edge + Math.floor((from - edge) / width) * width;
  const counts = new Array(Math.min(Math.ceil((to - start) / width), 200) || 1).fill(0);
  let outside = 0;
  for (const value of values) {
    const bin = Math.floor((value - start) / width);
    if (bin in counts) counts[bin] += 1;
    else outside += 1;
  }
  const x = counts.map((_, bin) => start + (bin + 0.5) * width);
  return { x, y: counts.map((count) => count / values.length / width), outside };
}
