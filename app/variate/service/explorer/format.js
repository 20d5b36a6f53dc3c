export const rounded = (x, digits) => Number(x.toPrecision(digits));

export function formatNumber(x, digits = 6) {
  if (Number.isNaN(x)) return "undefined";
  const short = rounded(x, digits);
  const isExtreme = short !== 0 && (Math.abs(short) < 1e-4 || Math.abs(short) >= 1e6);
  const text = isExtreme ? short.toExponential() : String(short);
  return text.replace("Infinity", "∞").replace("e+", "e").replaceAll("-", "−");
}

export const formatCount = (count) => count.toLocaleString("en");

export const titleOf = (family) => family.class_name.replace(/\B[A-Z]/g, " $&");

export const quoted = (text) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;
