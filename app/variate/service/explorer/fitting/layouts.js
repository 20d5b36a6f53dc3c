// The ways in which pasted text may be cut into a series of cells: a column, a list, or one
// column of a table. A cell is its `text` and the number of its `line`.

import { quoted } from "../format.js";
import { FORMATS, readCell } from "./formats.js";
import { unwrapped } from "./printouts.js";

const MOST_COLUMNS = 50;
const MISSING = /^(-?(nan|inf|infinity)|n\/?a|null|none|true|false|#\S+[!?]|#n\/?[av])$/i;

const WHOLE_LINES = { name: null, split: (text) => [text] };
const TABS = { name: "tabs", split: (text) => text.split("\t") };
const SEMICOLONS = { name: "semicolons", split: (text) => splitOutsideQuotes(text, ";") };
const COMMAS = { name: "commas", split: (text) => splitOutsideQuotes(text, ",") };
const SPACES = { name: "spaces", split: (text) => text.split(/,?[ \t]+|,$/) };
// As in 1 200 3 400, where a space before three digits may group them.
const SOME_SPACES = { name: "some of the spaces", split: (text) => text.split(/ (?!\d{3}(?!\d))/) };

function splitOutsideQuotes(text, separator) {
  const cells = [""];
  for (const [position, part] of text.split('"').entries()) {
    const [first, ...rest] = position % 2 ? [part] : part.split(separator);
    cells[cells.length - 1] += first;
    for (const cell of rest) cells.push(cell);
  }
  return cells;
}

function isHeading({ text }) {
  const isNumber = FORMATS.some((format) => !Number.isNaN(readCell(text, format)));
  return /^\p{L}|\p{L}{2}/u.test(text) && !MISSING.test(text) && !isNumber;
}

/** Every series that the text may be. One that cannot be right has a `fault`. */
export function seriesIn(pasted) {
  const { text, isList } = unwrapped(pasted);
  const allLines = text.split(/\r\n?|\n/);
  const lines = allLines
    .map((text, index) => ({ text, line: index + 1 }))
    .filter(({ text }) => text.trim());
  if (!lines.length) return [];
  return separatorsFor(lines, isList).flatMap((separator) => {
    const cellsOf = ({ text, line }) => {
      const cells = separator.split(separator === TABS ? text : text.trim());
      const unquoted = (cell) => cell.trim().replace(/^"(.*)"$/, "$1");
      return cells.map((cell) => ({ text: unquoted(cell), line }));
    };
    return seriesOf(lines.map(cellsOf), lines, isList).map((series) => ({
      ...series,
      separator: separator.name,
      lines: allLines,
      isList,
    }));
  });
}

function separatorsFor(lines, isList) {
  // A heading may hold any punctuation, so it has no say.
  const body = lines.length > 1 && isHeading(lines[0]) ? lines.slice(1) : lines;
  const has = (pattern) => body.some(({ text }) => pattern.test(text.trim()));
  if (has(/;/) && !has(/\t/)) return [SEMICOLONS];
  if (isList) return [has(/,/) ? COMMAS : SPACES];
  if (has(/\t/) || lines.some(({ text }) => text.includes("\t"))) return [TABS];
  // The commas of 1,00 and 2,05 would leave numbers that start with a zero. Only a CSV file has such.
  const isCsv = body !== lines && lines[0].text.includes(",");
  const hasCommas = has(/,/) && (isCsv || !has(/\d,0\d+(?![-/:.\d])/));
  const spaces = !has(/ /) ? [] : body.length > 1 ? [SPACES] : [SPACES, SOME_SPACES];
  return [WHOLE_LINES, ...(hasCommas ? [COMMAS] : []), ...spaces];
}

const filled = (cells) => cells.filter((cell) => cell?.text);

function seriesOf(rows, lines, isList) {
  const hasHeading = rows.length > 1 && filled(rows[0]).some(isHeading);
  const body = hasHeading ? rows.slice(1) : rows;
  const heading = hasHeading ? { text: lines[0].text.trim(), line: lines[0].line } : null;
  const width = filled(body[0]).length;
  const isNamed = hasHeading && width > 1 && rows[0].length === body[0].length;
  const place = body[0].findIndex(({ text }) => text);
  const isOneColumn =
    filled(rows[0]).length < 2 &&
    body.every((row) => row.every(({ text }, i) => !text || i === place));
  if (isList || isOneColumn || (body.length === 1 && !isNamed)) {
    return [{ cells: filled(body.flat()), heading }];
  }
  const ragged = body.find((row) => row.length !== body[0].length);
  if (ragged) {
    const { text, line } = lines[rows.indexOf(ragged)];
    const complaint = `does not have ${body[0].length} columns, as line ${body[0][0].line} has`;
    return [{ cells: [], fault: { text: text.trim(), line, complaint } }];
  }
  return body[0].slice(0, MOST_COLUMNS).map((_, index) => columnOf(rows, index, heading));
}

function columnOf(rows, index, heading) {
  const body = rows.slice(1);
  // Words in the first row are a heading only above numbers. A column of names has them in every row.
  const isAboveNumbers = (cell, column) =>
    isHeading(cell) && !filled(body.map((row) => row[column])).every(isHeading);
  const isAligned = rows[0].length === body[0].length;
  const hasHeading = heading && (!isAligned || rows[0].some(isAboveNumbers));
  const title = hasHeading && isAligned ? rows[0][index].text : "";
  const cells = (hasHeading ? body : rows).map((row) => row[index]);
  return {
    cells: filled(cells),
    emptyCount: cells.length - filled(cells).length,
    heading: hasHeading ? heading : null,
    column: `Column ${index + 1}${title && `, ${quoted(title)}`}`,
    isNamed: Boolean(title),
  };
}
