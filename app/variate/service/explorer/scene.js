// The requests behind each panel. Every panel comes back as a reply, with the `x` to draw it at.

import { post } from "./api.js";
import { LANDMARKS, frameAround, histogram, pointsIn } from "./frame.js";
import { activeParameters, distributionOf } from "./state.js";

const DRAWS = 5000;
const STATISTICS = [
  "mean", "median", "mode", "stddev", "variance", "skewness", "excess_kurtosis", "entropy",
];
// From the median to 1e-16, closer together where the curve bends.
const TAIL_LEVELS = Array.from({ length: 60 }, (_, i) => 0.5 * 2e-16 ** ((i / 59) ** 2));
const MOST_QQ_POINTS = 400;

async function curve(path, distribution, x, options) {
  return { x, ...(await post(path, { distribution, ...options, value: x })) };
}

/** `heldFrame` keeps the axis still, so that a slider moves the curve and not the ticks. */
export async function loadScene(state, heldFrame) {
  const distribution = distributionOf(state);
  const [statistics, landmarks, tail, draws] = await Promise.all([
    post("evaluate", { distribution, outputs: STATISTICS }),
    curve("icdf", distribution, LANDMARKS),
    loadTail(distribution),
    post("sample", { distribution, sample_shape: [DRAWS], seed: state.seed }),
  ]);
  const frame = heldFrame ?? frameAround(landmarks.numbers, state.family.discrete);
  const [lower, upper] = [landmarks.numbers[0], landmarks.numbers.at(-1)];
  const corners = [[lower, -1], [upper, 1], [Number(statistics.results.mode), 0]];
  const x = pointsIn(frame, corners);
  const wrt = activeParameters(state).filter((p) => p.differentiable).map((p) => p.name);
  const [density, cdf, gradient, comparison] = await Promise.all([
    curve("prob", distribution, x),
    curve("cdf", distribution, x),
    curve(`${state.gradient}/gradient`, distribution, x, { wrt }),
    state.data && loadComparison(distribution, state.data, frame.discrete, corners),
  ]);
  draws.bars = histogram(draws.numbers, frame, lower);
  return { frame, panels: { statistics, density, cdf, tail, draws, gradient, ...comparison } };
}

async function loadTail(distribution) {
  const quantiles = (await curve("isf", distribution, TAIL_LEVELS)).numbers;
  // A logarithmic axis needs positive numbers.
  const origin = Math.min(quantiles[0], 0);
  const x = [...new Set(quantiles)].filter((x) => x > origin && x < Infinity);
  return { origin, ...(await curve("sf", distribution, x)) };
}

async function loadComparison(distribution, data, discrete, corners) {
  const sorted = Float64Array.from(data).sort();
  const rankAt = (level) => Math.round(level * (sorted.length - 1));
  const frame = frameAround(LANDMARKS.map((level) => sorted[rankAt(level)]), discrete);
  // Thinned in the middle, since the ends are what tells.
  const share = (_, i) => Math.sin((Math.PI / 2) * (i / (MOST_QQ_POINTS - 1))) ** 2;
  const thinned = () => new Set(Array.from({ length: MOST_QQ_POINTS }, share).map(rankAt));
  const ranks = [...(sorted.length > MOST_QQ_POINTS ? thinned() : sorted.keys())];
  const [overlay, qq] = await Promise.all([
    curve("prob", distribution, pointsIn(frame, corners)),
    curve("icdf", distribution, ranks.map((rank) => (rank + 0.5) / sorted.length)),
  ]);
  return {
    overlay: { ...overlay, frame, bars: histogram(sorted, frame, corners[0][0]) },
    qq: { ...qq, observed: ranks.map((rank) => sorted[rank]) },
  };
}
