// Reads pasted text as numbers. It takes a reading only if that is the one clear reading.

import { quoted } from "../format.js";
import { withExtrasChecked } from "./extras.js";
import { FORMATS, currencyOf, isDoubtful, readCell } from "./formats.js";
import { seriesIn } from "./layouts.js";

const areEqual = (a, b) => a.length === b.length && a.every((x, i) => x === b[i]);

/** A series with its `values`, or with the `fault` and the count of cells before it. */
function read(series, format) {
  if (series.fault) return { ...series, progress: 0 };
  const values = [];
  for (const cell of series.cells) {
    const value = readCell(cell.text, format);
    if (Number.isNaN(value)) {
      const isInOther = FORMATS.some((other) => !Number.isNaN(readCell(cell.text, other)));
      const complaint = `is not a number${isInOther ? ` with a ${format.meaning}` : ""}`;
      return { fault: { ...cell, complaint }, progress: values.length };
    }
    values.push(value);
  }
  const fault = otherCurrencyIn(series.cells);
  return fault ? { fault, progress: values.length } : { ...series, values, format };
}

function otherCurrencyIn(cells) {
  const [first, ...rest] = cells.filter(({ text }) => currencyOf(text));
  const currency = first && currencyOf(first.text);
  const other = rest.find(({ text }) => currencyOf(text) !== currency);
  return other && { ...other, complaint: `is not in ${currency}, as line ${first.line} is` };
}

/** Whether a reading is what a user with this format expects, and so needs no question. */
function isExpected(reading, readings, format, isSure) {
  if (reading.format !== format || reading.column) return false;
  if (isSure) return true;
  const texts = reading.cells.map(({ text }) => text);
  // Where the decimal mark is a point, a plain space seldom groups digits.
  if (format.decimal === "." && texts.some((text) => /\d \d/.test(text))) return false;
  const suitsBoth = readings.some((other) => other !== reading && other.cells === reading.cells);
  return !(suitsBoth && isDoubtful(texts, format));
}

/**
 * One of `{data}`, `{question, readings}`, `{problem}`, or `{}` for no text.
 *
 * `data` and each reading have the `values` and their `cells`. The other format is tried too,
 * unless the user `isSure` of this one.
 */
export function readPaste(text, format, isSure = false) {
  const formats = isSure ? [format] : [format, ...FORMATS.filter((other) => other !== format)];
  const attempts = seriesIn(text).flatMap((series) => formats.map((each) => read(series, each)));
  const readings = [];
  for (const attempt of attempts.filter(({ values }) => values?.length)) {
    if (!readings.some(({ values }) => areEqual(values, attempt.values))) readings.push(attempt);
  }
  if (!readings.length) return text.trim() ? { problem: explain(attempts) } : {};
  const expected = readings.filter((reading) => isExpected(reading, readings, format, isSure));
  const isCsv = readings.some(({ isNamed, separator }) => isNamed && separator === "commas");
  if (expected.length === 1 && !isCsv) return withExtrasChecked(expected[0]);
  if (readings.length === 1 && !readings[0].column) return withExtrasChecked(readings[0]);
  return { question: questionOn(readings), readings };
}

function questionOn(readings) {
  if (readings.every(({ column }) => column))
    return "This looks like a table. Which column has your numbers?";
  const [first, second] = [readings.find(({ column }) => !column), readings.at(-1)];
  const differs = (cell, i) => first.values[i] !== second.values[i];
  const { line, text } = first.cells.find(differs) ?? first.cells[0];
  return `Line ${line}, ${quoted(text)}, can be read in more than one way. Which do you mean?`;
}

/** The fault of the attempt that got furthest, which is the likeliest to be meant. */
function explain(attempts) {
  const faults = attempts.filter(({ fault }) => fault);
  if (!faults.length) return "There are no numbers in this text.";
  const { line, text, complaint } = faults.reduce((a, b) =>
    b.progress > a.progress ? b : a,
  ).fault;
  return `Line ${line}, ${quoted(text)}, ${complaint}.`;
}
