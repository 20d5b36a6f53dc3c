// Numbers in a column that may not be data: a total, or a year that is its heading.

import { quoted } from "../format.js";

const SUMMARY =
  /\b((sub)?totals?|totaux|sum|summe|somme|(gesamt|zwischen)(summe|ergebnis)|gesamt|average|mean|mittelwert|moyenne)\b/i;
// A spreadsheet adds up more digits than it shows.
const TOTAL_TOLERANCE = 0.005;
const FEWEST_TERMS = 3;

function isTotal(values, row) {
  const terms = values.filter((x, other) => x && other !== row);
  if (terms.length < FEWEST_TERMS || terms.includes(values[row])) return false;
  const difference = terms.reduce((a, b) => a + b, 0) - values[row];
  return Math.abs(difference) < TOTAL_TOLERANCE * Math.abs(values[row]);
}

/** Whether the first cell is a year, and unlike the rest in its spelling or its size. */
function isYearAbove({ cells: [first, ...cells], values: [year, ...values], heading }) {
  if (heading || !/^(19|20)\d\d$/.test(first.text)) return false;
  const isOutside = values.every((x) => x < 1900) || values.every((x) => x >= 2100);
  return isOutside || !cells.some(({ text }) => /^\d{4}$/.test(text));
}

/** For each row of a reading, what it may be other than data. */
function doubtsOn(reading) {
  const { cells, values, lines } = reading;
  const isLabelled = cells.map(({ line }) => SUMMARY.test(lines[line - 1]));
  const labelsDiffer = isLabelled.includes(false);
  return cells.map((_, row) => {
    if (isLabelled[row] && labelsDiffer) return "is labelled as a total or an average";
    const isAtEnd = row === 0 || row === cells.length - 1;
    if (isAtEnd && isTotal(values, row)) return "is the sum of the others";
    return row === 0 && isYearAbove(reading) ? "may be a year that heads the column" : null;
  });
}

/** `{data}`, or a `question` with two `readings` if some of a column may not be data. */
export function withExtrasChecked(reading) {
  const { cells, values, isList } = reading;
  const isColumn = cells.length > 2 && new Set(cells.map(({ line }) => line)).size === cells.length;
  const doubts = isColumn && !isList ? doubtsOn(reading) : [];
  const extras = cells.filter((_, row) => doubts[row]);
  if (!extras.length) return { data: reading };
  const isData = (_, row) => !doubts[row];
  const [{ line, text }, more] = [extras[0], extras.length - 1];
  const others = more
    ? ` ${more} more ${more > 1 ? "lines are" : "line is"} in doubt. Are they data?`
    : " Is it one of your values?";
  const them = more ? "them" : "it";
  return {
    question: `Line ${line}, ${quoted(text)}, ${doubts.find(Boolean)}.${others}`,
    readings: [
      {
        ...reading,
        cells: cells.filter(isData),
        values: values.filter(isData),
        extras,
        answer: `No, leave ${them} out.`,
      },
      { ...reading, answer: `Yes, keep ${them}.` },
    ],
  };
}
