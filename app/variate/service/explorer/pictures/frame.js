// Which stretch of an axis to show, and the points and bins in it.
// A frame's `from` and `to` are positions along the axis: logarithms to base 10, if it `isLog`.

import { Problem } from "../api.js";
import { rounded } from "../format.js";

/** The levels of the quantiles that `frameAround` takes. */
export const FRAME_LEVELS = [0, 0.001, 0.25, 0.75, 0.999, 1];

export const positionOf = (x, { isLog }) => (isLog ? Math.log10(x) : x);
export const valueAt = (position, { isLog }) => (isLog ? 10 ** position : position);

export const sorted = (numbers) => Float64Array.from(numbers).sort();
export const quantileOf = (ascending, level) =>
  ascending[Math.round(level * (ascending.length - 1))];

/** The least of 1, 2 and 5 times a power of ten that is at least `size`. */
export function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}

/** Whether positive values span so many decades that a linear axis would show one spike. */
const isWide = ([lower, , left, right, last]) =>
  lower >= 0 && left > 1e-300 && right > 5.5 * left && last > 5 * right;

/** Nearly all of the mass, though no more of a heavy tail than leaves the bulk in sight. */
export function frameAround(quantiles, { discrete, mayBeLog = !discrete }) {
  const isLog = mayBeLog && isWide(quantiles);
  const [lower, first, left, right, last, upper] = quantiles.map((x) => positionOf(x, { isLog }));
  const reach = right > left ? 6 * (right - left) : Infinity;
  let [from, to] = [Math.max(first, left - reach), Math.min(last, right + reach)];
  if (isLog) [from, to] = [Math.max(from, -300), Math.min(to, 300)];
  const width = to - from || (discrete ? 1 : Math.abs(from) * 1e-12 || 1);
  if (!(width > 0 && width < Infinity)) throw new Problem("This distribution is too wide to draw.");
  if (from - lower < width / 3) from = lower;
  if (upper - to < width / 3) to = upper;
  const margin = Math.max(discrete ? 0.6 : 0, width / 25);
  // The points are rounded to 15 digits.
  const isTooNarrow = !discrete && !isLog && right - left < 1e-14 * Math.abs(left);
  return { from: from - margin, to: to + margin, discrete, isLog, isTooNarrow };
}

export const frameOf = (ascending, options) =>
  frameAround(
    FRAME_LEVELS.map((level) => quantileOf(ascending, level)),
    options,
  );

const wholeStep = ({ from, to }) => Math.ceil((to - from) / 120);

/** Whether the frame has few enough whole numbers for a bar or a dot at each. */
export const showsEachCount = (frame) => frame.discrete && wholeStep(frame) === 1;

/** Whole numbers from `x` to a `step` away, closest together near `x`, where a mass changes most. */
function countsAround(x, step) {
  const distances = Array.from({ length: 12 }, (_, i) => Math.round(step ** (i / 12)));
  return [x, ...distances.flatMap((distance) => [x - distance, x + distance])];
}

/** Round numbers across the frame. Each `corner` joins them, so that jumps and peaks are sharp. */
export function pointsIn(frame, corners = []) {
  const { from, to, discrete, isLog } = frame;
  const step = discrete ? wholeStep(frame) : roundStep((to - from) / 300);
  const first = Math.floor(from / step);
  const length = Math.min(Math.ceil(to / step) - first + 1, 400);
  const at = (position) => rounded(valueAt(position, frame), isLog ? 6 : 15);
  const grid = Array.from({ length }, (_, i) => at((first + i) * step));
  const isInside = ([x]) => positionOf(x, frame) >= from && positionOf(x, frame) <= to;
  const beside = ([x, side]) => (side ? [x, at(positionOf(x, frame) + (side * step) / 100)] : [x]);
  const extra = corners
    .filter(isInside)
    .flatMap(discrete ? ([x]) => (step > 1 ? countsAround(x, step) : []) : beside);
  return [...sorted(new Set([...grid, ...extra]))];
}

const greatestDivisor = (a, b) => (b ? greatestDivisor(b, a % b) : Math.abs(a));

/** The step between whole numbers: 1, or a common divisor that is most unlikely to be by chance. */
export function stepOf(values) {
  const distinct = [...new Set(values)].filter(Boolean);
  if (distinct.length < 3 || !distinct.every(Number.isSafeInteger)) return 1;
  const step = distinct.reduce(greatestDivisor);
  return step ** -distinct.length < 1e-6 ? step : 1;
}

/** The width of a bin, and the position of one edge. */
function binsFor(values, frame, lower) {
  const { from, to, discrete, isLog } = frame;
  if (discrete) return [wholeStep(frame), -0.5];
  const width = roundStep((to - from) / Math.min(Math.max(2 * Math.sqrt(values.length), 10), 60));
  // Narrower bins would leave gaps between rounded values.
  const step = stepOf(values);
  if (!isLog && width < 10 * step && values.every(Number.isInteger))
    return [Math.ceil(width / step) * step, -step / 2];
  // An edge at the support's end, or the first bar would be half empty.
  return [width, positionOf(lower, frame) >= from ? positionOf(lower, frame) : 0];
}

/** Bars on the density's scale, by their left edges, and the count of values outside them. */
export function histogram(values, frame, lower = -Infinity) {
  const [width, edge] = binsFor(values, frame, lower);
  const start = edge + Math.floor((frame.from - edge) / width) * width;
  const counts = new Array(Math.min(Math.ceil((frame.to - start) / width), 200) || 1).fill(0);
  let outside = 0;
  for (const value of values) {
    const bin = Math.floor((positionOf(value, frame) - start) / width);
    if (bin in counts) counts[bin] += 1;
    else outside += 1;
  }
  const edgeOf = (bin) => valueAt(start + bin * width, frame);
  return {
    x: counts.map((_, bin) => edgeOf(bin)),
    y: counts.map((count) => count / values.length / width / (frame.isLog ? Math.LN10 : 1)),
    width: counts.map((_, bin) => edgeOf(bin + 1) - edgeOf(bin)),
    outside,
  };
}
