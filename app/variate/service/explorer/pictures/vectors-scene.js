// The requests behind the picture of a distribution of vectors or matrices: two of its coordinates.

import { Problem } from "../api.js";
import { distributionOf } from "../catalogue.js";
import { formatCount } from "../format.js";
import { MOST_ENTRIES } from "../values.js";
import { enclosedShares, estimatedShares, gridIn, hasContours, lieOnCurve } from "./contours.js";
import { frameOf, histogram, sorted } from "./frame.js";
import { loadStatistics } from "./statistics.js";

const DRAWS = 2000;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export async function loadVectors(api, state) {
  const distribution = distributionOf(state);
  const sample = (count) =>
    api.post("sample", { distribution, sample_shape: [count], seed: state.seed });
  const size = (await sample(0)).shape.slice(1).reduce((a, b) => a * b, 1);
  if (size > MOST_ENTRIES) {
    throw new Problem(
      `A draw has ${formatCount(size)} numbers. This page draws up to ${MOST_ENTRIES}.`,
    );
  }
  const [statistics, draws] = await Promise.all([loadStatistics(api, state), sample(DRAWS)]);
  const coordinates = coordinatesOf(draws, size);
  const discrete = state.family.discrete ?? draws.numbers.every(Number.isInteger);
  const pair = chosenPair(coordinates, state).map((coordinate) => {
    const frame = frameOf(sorted(coordinate.values), { discrete, mayBeLog: false });
    return {
      ...coordinate,
      frame,
      bars: histogram(coordinate.values, frame, Math.min(...coordinate.values)),
    };
  });
  const logProb = (value) => api.post("log_prob", { distribution, value });
  const joint = await loadJoint(logProb, draws, pair, discrete);
  return { coordinates, pair, joint, panels: { statistics, joint: draws } };
}

/** The entries that vary from draw to draw. Of a symmetric matrix, only the lower triangle. */
function coordinatesOf({ numbers, shape }, size) {
  const indicesOf = (index, [, ...lengths]) =>
    lengths.map(
      (length, axis) =>
        Math.floor(index / lengths.slice(axis + 1).reduce((a, b) => a * b, 1)) % length,
    );
  const all = Array.from({ length: size }, (_, index) => ({
    index,
    name: `x[${indicesOf(index, shape).join(", ")}]`,
    values: Array.from({ length: DRAWS }, (_, draw) => numbers[draw * size + index]),
  }));
  const isMirror = ({ index, values }) => {
    const [row, column] = indicesOf(index, shape);
    const isAboveDiagonal = shape.length === 3 && shape[1] === shape[2] && column > row;
    return isAboveDiagonal && all[column * shape[1] + row].values.every((x, i) => x === values[i]);
  };
  return all.filter((entry) => entry.values.some((x) => x !== entry.values[0]) && !isMirror(entry));
}

/** The two that the user chose, if they exist. By default, two that do not decide each other. */
function chosenPair(coordinates, { x, y }) {
  const across = coordinates.find(({ index }) => index === x) ?? coordinates[0];
  const others = coordinates.filter((coordinate) => coordinate !== across);
  const isFree = ({ values }) =>
    values.every(Number.isInteger) || !lieOnCurve(across.values, values);
  const up = others.find(({ index }) => index === y) ?? others.find(isFree) ?? others[0];
  return [across, up].filter(Boolean);
}

/** The way from two coordinates to the whole vector, or null if they leave some of it open. */
function completion({ shape, result }, [across, up]) {
  if (shape.length !== 2 || shape[1] > 3) return null;
  const total = sum(result[0]);
  const hasFixedSum = result.every((draw) => Math.abs(sum(draw) - total) <= 1e-9 * Math.abs(total));
  if (shape[1] === 3 && !hasFixedSum) return null;
  return (x, y) =>
    result[0].map((_, i) => (i === across.index ? x : i === up.index ? y : total - x - y));
}

/** What is drawn over the draws. Its `kind` is a key of the captions in vectors-charts.js. */
async function loadJoint(logProb, draws, pair, discrete) {
  if (pair.length < 2) return { kind: pair.length ? "single" : "constant" };
  const [across, up] = pair;
  const complete = completion(draws, pair);
  // A composition may hold a batch, whose draws look like vectors but have a density each.
  const atDraws = complete && (await logProb(draws.result));
  const isExact = atDraws?.numbers.length === DRAWS;
  if (discrete)
    return { kind: isExact ? "masses" : "counts", logProbs: isExact && atDraws.numbers };
  if (lieOnCurve(across.values, up.values)) return { kind: "curve" };
  if (!isExact) return { kind: "estimated", shares: estimatedShares(across, up) };
  if (Math.max(...atDraws.numbers) - Math.min(...atDraws.numbers) < 1e-9) return { kind: "flat" };
  const grid = gridIn(up.frame).flatMap((y) => gridIn(across.frame).map((x) => complete(x, y)));
  const density = await logProb(grid);
  const shares = enclosedShares(density.numbers, atDraws.numbers);
  return hasContours(shares) ? { kind: "exact", shares } : { kind: "curve" };
}
