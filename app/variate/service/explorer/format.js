// Numbers and names as the page writes them.

const USUAL_DIGITS = 6;

export const rounded = (x, digits) => Number(x.toPrecision(digits));

const exponentOf = (x) => Math.floor(Math.log10(Math.abs(x)));

/** With `keepsZeros`, 4.30 does not become 4.3. */
export function formatNumber(x, digits = USUAL_DIGITS, keepsZeros = false) {
  if (Number.isNaN(x)) return "undefined";
  const short = rounded(x, digits);
  const size = Math.abs(short);
  const isExtreme = size !== 0 && (size < 1e-4 || size >= 10 ** Math.max(digits, USUAL_DIGITS));
  const plain = keepsZeros && size < 10 ** digits ? short.toPrecision(digits) : String(short);
  const text = isExtreme ? short.toExponential(keepsZeros ? digits - 1 : undefined) : plain;
  return text.replace("Infinity", "∞").replace("e+", "e").replaceAll("-", "−");
}

/** The significant digits that take `x` down to the second digit of `resolution`. */
export function digitsFor(x, resolution, least = USUAL_DIGITS) {
  const digits = exponentOf(x) - exponentOf(resolution) + 2;
  // Zeros in place of the last digits of a whole part would pass for real ones.
  const wholePart = exponentOf(x) < USUAL_DIGITS ? exponentOf(x) + 1 : 0;
  return Math.min(Math.max(Number.isFinite(digits) ? digits : USUAL_DIGITS, least, wholePart), 17);
}

/** A number with enough digits to show a change of `resolution`, such as its standard error. */
export const formatTo = (x, resolution, least) => formatNumber(x, digitsFor(x, resolution, least));

/** A log likelihood or an information criterion, in which only differences matter. */
export const formatScore = (x) => Number(x).toFixed(1).replace("-", "−");

export const formatCount = (count) => count.toLocaleString("en");

/** A number, or nested lists of them, with `format` for each. */
export const formatNested = (x, format) =>
  Array.isArray(x)
    ? `[${x.map((item) => formatNested(item, format)).join(", ")}]`
    : format(Number(x));

export const listed = (words) => new Intl.ListFormat("en-GB").format(words);

export const quoted = (text) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;
