// An axis for a frame, with as many labels as fit without running together.

import { digitsFor, formatNumber, formatTo, rounded } from "../format.js";
import { roundStep, valueAt } from "./frame.js";

// In pixels, with the space between two labels.
const widthOf = (label) => 7 * label.length + 14;

function multiples(step, least, greatest) {
  const first = Math.ceil(least / step);
  const length = Math.min(Math.floor(greatest / step) - first + 1, 12) || 0;
  return Array.from({ length }, (_, i) => rounded((first + i) * step, 15));
}

/** Evenly spaced ticks. Where their numbers are too long, they count from an `origin`. */
function evenTicks(least, greatest, room, discrete) {
  const span = greatest - least;
  const nearMiddle = rounded(least + span / 2, digitsFor(least, 10 * span, 1));
  const choices = [0, nearMiddle].flatMap((origin) => {
    const steps = [7, 5, 3].map((count) => Math.max(roundStep(span / count), discrete ? 1 : 0));
    const sets = steps.map((step) => multiples(step, least - origin, greatest - origin));
    const ends = sets[0].filter((_, i, all) => i === 0 || i === all.length - 1);
    return [...sets, ends].map((offsets) => ({
      origin,
      tickvals: offsets.map((x) => origin + x),
      ticktext: offsets.map((x) => formatTo(x, 10 * steps[0])),
    }));
  });
  const fits = ({ tickvals: [first, second], ticktext }) =>
    ticktext.every(
      (label) => label.length < 10 && widthOf(label) <= (room * (second - first)) / span,
    );
  return choices.find((ticks) => ticks.tickvals.length > 1 && fits(ticks)) ?? choices.at(-1);
}

function ticksFor(frame, room) {
  const { from, to, isLog, discrete } = frame;
  if (!isLog || to - from < 1)
    return evenTicks(valueAt(from, frame), valueAt(to, frame), room, discrete);
  const step = Math.ceil((to - from) / Math.min(Math.max(room / 60, 2), 6));
  const powers = multiples(step, from - step, to).map((power) => Number(`1e${power}`));
  const tickvals = powers
    .flatMap((power) => (to - from < 2 ? [power, 2 * power, 5 * power] : [power]))
    .filter((x) => Math.log10(x) >= from && Math.log10(x) <= to);
  return { tickvals, ticktext: tickvals.map((x) => formatNumber(x)) };
}

/** plotly's options for an axis that is `room` pixels long. */
export function axisFor(frame, room, title) {
  const { origin, ...ticks } = ticksFor(frame, room);
  const shift = origin && `${origin > 0 ? "−" : "+"} ${formatNumber(Math.abs(origin), 17)}`;
  const [least, greatest] = [valueAt(frame.from, frame), valueAt(frame.to, frame)];
  return {
    ...ticks,
    type: frame.isLog ? "log" : "linear",
    range: [frame.from, frame.to],
    title: shift ? `${title ?? "x"} ${shift}` : title,
    hoverformat: `.${digitsFor(greatest, (greatest - least) / 100)}~g`,
  };
}

/** The frame that holds all of these numbers that it can, with a margin. */
export function frameHolding(numbers, isLog) {
  const positions = numbers.map((x) => (isLog ? Math.log10(x) : x)).filter(Number.isFinite);
  const [from, to] = [Math.min(...positions), Math.max(...positions)];
  const margin = (to - from) / 30 || Math.abs(from) / 100 || 1;
  return { from: from - margin, to: to + margin, isLog };
}
