// The two ways to write a number, as spreadsheets show it.

const SPACES = " \u00a0\u202f\u2009";
const CURRENCY = new RegExp(
  `[A-Z]{0,2}\\p{Sc}|${Intl.supportedValuesOf("currency").join("|")}|kr\\.?|zł|Kč|Fr\\.|Rs\\.?`,
  "u",
);
const PLAIN = /^[-+]?[\d.,]+$/;
const LONGEST_CELL = 400;

function format(name, decimal, thousands, meaning) {
  // Groups have three digits, or in India two before the last.
  const grouped = `[1-9]\\d{0,2}([${thousands}${SPACES}'’])(?:(?:\\d{3}\\1)*|(?:\\d{2}\\1)+)\\d{3}`;
  const digits = `(?:${grouped}|\\d+)(?:[${decimal}]\\d*)?|[${decimal}]\\d+`;
  return {
    name,
    decimal,
    thousands,
    meaning,
    pattern: new RegExp(`^[-+]?(?:${digits})(?:e[-+]?\\d+)?$`, "i"),
  };
}

export const FORMATS = [
  format("1,234.5", ".", ",", "decimal point"),
  format("1.234,5 or 1 234,5", ",", ".", "decimal comma"),
];

export const formatOfLocale = (locale) =>
  FORMATS[Number((0.5).toLocaleString(locale).includes(","))];

export const currencyOf = (cell) =>
  PLAIN.test(cell) ? undefined : CURRENCY.exec(cell)?.[0].replace(".", "");

/** Without what is there for show: a currency, a long minus, an accountant's brackets and dashes. */
function bare(cell) {
  if (PLAIN.test(cell)) return cell;
  const [before, after = ""] = cell
    .replace(/[−–]/, "-")
    .split(CURRENCY, 3)
    .map((part) => part.trim());
  const isOutside = /^[-+(]?$/.test(before) || /^\)?$/.test(after);
  const isSingle = cell.split(CURRENCY, 3).length < 3;
  if (!isOutside || !isSingle) return cell;
  // $ - is zero, though a dash alone may be a missing value. Fr. 13.– has no cents.
  if (before + after === "-" && currencyOf(cell)) return "0";
  return (before + after).replace(/^\((\d[^()]*)\)$/, "-$1").replace(/(?<=\d[.,])[-–]$/, "00");
}

/** The cell's number, or NaN if it is none in this format. */
export function readCell(cell, { pattern, decimal }) {
  const text = cell.length <= LONGEST_CELL ? bare(cell) : "";
  const match = pattern.exec(text);
  if (!match) return NaN;
  const number = Number((match[1] ? text.replaceAll(match[1], "") : text).replace(decimal, "."));
  return Number.isFinite(number) ? number : NaN;
}

/**
 * Whether cells that suit both formats, such as 1.200, look wrong in this one.
 *
 * Money seldom has three decimals, and a spreadsheet that pads one number with zeros pads all.
 * Without such a sign, a point is likely a decimal one, as programs write it in any country.
 */
export function isDoubtful(cells, { decimal, thousands }) {
  const marked = cells.filter((cell) => /\d[.,]\d/.test(cell));
  const padded = marked.filter((cell) => /[.,]\d\d0/.test(cell));
  const looksGrouped =
    marked.some((cell) => CURRENCY.test(cell)) ||
    padded.length === marked.length ||
    (padded.length > 0 && marked.length < cells.length);
  const isTakenAsDecimal = marked.some((cell) => /\d([.,])\d/.exec(cell)[1] === decimal);
  return isTakenAsDecimal ? looksGrouped : thousands === "." && !looksGrouped;
}
