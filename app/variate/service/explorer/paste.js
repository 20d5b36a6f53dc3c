// Reads pasted text: a column with one number a line, or a list.

import { formatCount, quoted } from "./format.js";

const PLAIN = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const HEADING = /^["']?(?!(nan|inf|infinity|n\/?a|null|none)$)\p{L}/iu;

// The ways to take a comma. Each gives a cell's plain spelling, if the cell is written its way.
const COMMAS = [
  {
    meaning: "mark thousands",
    plain: (cell) =>
      /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(cell) ? cell.replaceAll(",", "") : cell,
  },
  {
    meaning: "are decimal points",
    plain: (cell) =>
      /^[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?(e[-+]?\d+)?$/i.test(cell)
        ? cell.replaceAll(".", "").replace(",", ".")
        : "",
  },
  { meaning: "separate numbers", plain: (cell) => cell, separates: true },
];

/** Text that is not clearly numbers. `readings` are what it may mean, if it is only ambiguous. */
export class Unclear extends Error {
  constructor(line, complaint, readings = []) {
    super(line ? `Line ${line.number}: ${complaint}` : complaint);
    Object.assign(this, { line, readings });
  }
}

/** The numbers in the text, and a note on how they were read. */
export function readNumbers(text) {
  const isBracketed = /^\s*\[[^[\]]*\]\s*$/.test(text);
  const lines = (isBracketed ? text.replace(/[[\]]/g, "") : text)
    .split(/\r\n?|\n/)
    .map((line, index) => ({ text: line.trim(), number: index + 1 }))
    .filter((line) => line.text);
  const heading = lines.length > 1 && HEADING.test(lines[0].text) && lines.shift();
  if (!lines.length) throw new Unclear(null, "Paste some numbers first.");

  const { values, meaning } = onlyReading(lines, isBracketed || lines.length === 1);
  const notes = [`${formatCount(values.length)} ${values.length > 1 ? "numbers" : "number"}.`];
  if (heading) notes.push(`Line ${heading.number}, ${quoted(heading.text)}, is taken as a heading.`);
  if (meaning) notes.push(`Commas ${meaning}.`);
  return { values, note: notes.join(" ") };
}

function onlyReading(lines, isList) {
  const withComma = lines.find((line) => /\d,\d/.test(line.text));
  const maySeparate = isList && !withComma?.text.includes(";");
  const ways = withComma ? COMMAS.filter((way) => maySeparate || !way.separates) : COMMAS.slice(-1);
  const attempts = ways.map((way) => attempt(lines, way, isList));
  const readings = attempts.filter((reading) => reading.values);
  if (readings.length > 1) {
    const complaint = `${quoted(withComma.text)} can be read in more than one way.`;
    throw new Unclear(withComma, complaint, readings);
  }
  // The way that got furthest is the likeliest to be meant.
  if (!readings.length) throw attempts.reduce((a, b) => (b.progress >= a.progress ? b : a)).fault;
  return { values: readings[0].values, meaning: withComma && readings[0].meaning };
}

function attempt(lines, { meaning, plain, separates }, isList) {
  const values = [];
  const failure = (line, complaint) => ({ fault: new Unclear(line, complaint), progress: values.length });
  for (const line of lines) {
    const cells = withoutDress(line.text).split(separates ? /[\s;,]+/ : /,?[\s;]+/).filter(Boolean);
    const numbers = cells.map(plain).map((cell) => (PLAIN.test(cell) ? Number(cell) : NaN));
    const bad = numbers.findIndex((number) => !Number.isFinite(number));
    if (bad >= 0 || !cells.length) {
      return failure(line, `${quoted((isList && cells[bad]) || line.text)} is not a number.`);
    }
    if (!isList && cells.length > 1) {
      return failure(line, `${quoted(line.text)} has ${cells.length} numbers. Paste one column.`);
    }
    for (const number of numbers) values.push(number);
  }
  return { values, meaning };
}

/** Without what a spreadsheet adds for show: a currency sign, a long minus, fixed-width spaces. */
function withoutDress(text) {
  return text
    .replaceAll("−", "-")
    .replace(/(?<=^-?)[$€£¥]\s*|\s*[$€£¥]$/g, "")
    .replace(/(?<=\d)[\u00a0\u202f](?=\d{3})/g, "");
}
