// The requests behind the panels of a distribution of single numbers.
// Every panel comes back as a reply, with the `x` to draw it at.

import { activeParameters, distributionOf } from "../catalogue.js";
import { FRAME_LEVELS, frameAround, frameOf, histogram, pointsIn, sorted } from "./frame.js";
import { loadStatistics } from "./statistics.js";

const DRAWS = 5000;
// From the median to 1e-16, closer together where the curve bends.
const TAIL_LEVELS = Array.from({ length: 60 }, (_, i) => 0.5 * 2e-16 ** ((i / 59) ** 2));
const MOST_QQ_POINTS = 400;

/** `heldFrame` keeps the axis still, so that a slider moves the curve and not the ticks. */
export async function loadNumbers(api, state, heldFrame) {
  const distribution = distributionOf(state);
  const curve = async (path, x, options) => ({
    x,
    ...(await api.post(path, { distribution, ...options, value: x })),
  });
  const [statistics, quantiles, tail, draws] = await Promise.all([
    loadStatistics(api, state),
    curve("icdf", FRAME_LEVELS),
    loadTail(curve),
    api.post("sample", { distribution, sample_shape: [DRAWS], seed: state.seed }),
  ]);
  const { discrete } = state.family;
  const frame = heldFrame ?? frameAround(quantiles.numbers, { discrete });
  const [lower, upper] = [quantiles.numbers[0], quantiles.numbers.at(-1)];
  const corners = [
    [lower, -1],
    [upper, 1],
    [Number(statistics.results.mode), 0],
  ];
  const x = pointsIn(frame, corners);
  const wrt = activeParameters(state)
    .filter((p) => p.differentiable)
    .map((p) => p.name);
  const [density, cdf, gradient, comparison] = await Promise.all([
    curve("prob", x),
    curve("cdf", x),
    curve(`${state.gradient}/gradient`, x, { wrt }),
    state.fit && loadComparison(curve, state.data.values, discrete, corners),
  ]);
  draws.bars = histogram(draws.numbers, frame, lower);
  const panels = { statistics, density, cdf, tail, draws, gradient, ...comparison };
  return { frame, ends: discrete ? [] : [lower, upper], panels };
}

async function loadTail(curve) {
  const quantiles = (await curve("isf", TAIL_LEVELS)).numbers;
  // A logarithmic axis needs positive numbers.
  const origin = Math.min(quantiles[0], 0);
  const x = [...new Set(quantiles)].filter((x) => x > origin && x < Infinity);
  return { origin, ...(await curve("sf", x)) };
}

async function loadComparison(curve, values, discrete, corners) {
  const data = sorted(values);
  const frame = frameOf(data, { discrete, mayBeLog: !discrete && data[0] > 0 });
  // Thinned in the middle, since the ends are what tells.
  const share = (i) => Math.sin((Math.PI / 2) * (i / (MOST_QQ_POINTS - 1))) ** 2;
  const rankAt = (_, i) => Math.round(share(i) * (data.length - 1));
  const thinned = () => new Set(Array.from({ length: MOST_QQ_POINTS }, rankAt));
  const ranks = [...(data.length > MOST_QQ_POINTS ? thinned() : data.keys())];
  const [overlay, qq] = await Promise.all([
    curve("prob", pointsIn(frame, corners)),
    curve(
      "icdf",
      ranks.map((rank) => (rank + 0.5) / data.length),
    ),
  ]);
  return {
    overlay: { ...overlay, frame, bars: histogram(data, frame, corners[0][0]) },
    qq: { ...qq, observed: ranks.map((rank) => data[rank]) },
  };
}
