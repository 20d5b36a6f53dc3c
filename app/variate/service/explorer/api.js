// The public API, which computes all that the page shows.

const KEY = "variate-api-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const useKey = (key) => sessionStorage.setItem(KEY, key.trim());

/** A reply that is not a 200, with the places in the request that it blames. */
export class Problem extends Error {
  constructor({ status, detail, errors = [] }) {
    super(detail);
    this.status = status;
    this.pointers = errors.map((error) => error.pointer);
  }
}

const urlOf = (path) => new URL(`v1/${path}`, location.href).href;

export async function get(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  const reply = await fetch(urlOf(path), { headers, ...options }).catch(() => {
    throw new Problem({ detail: "The server cannot be reached." });
  });
  if (reply.ok) return reply.json();
  // A proxy's error is no JSON.
  const bare = { status: reply.status, detail: `The server answered ${reply.status}.` };
  throw new Problem(await reply.json().catch(() => bare));
}

/** The reply's fields, with the request that gave them. `Number` reads "-Infinity" and "NaN". */
export async function post(path, body) {
  const reply = await get(path, { method: "POST", body: JSON.stringify(body) });
  return { ...reply, numbers: [reply.result ?? []].flat().map(Number), request: { path, body } };
}

/** A list's text, with as many items on each line as fit the panel. */
function filled(list) {
  const items = list.slice(1, -1).trim().replace(/\s+/g, " ");
  if (items.length < 24) return `[${items}]`;
  return `[${items.replace(/(.{1,36})( |$)/g, "\n    $1")}\n  ]`;
}

export function curlCommand({ path, body }) {
  const inShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const json = JSON.stringify(body, null, 2).replace(/\[[^\]]*\]/g, filled);
  return [
    `curl ${inShell(urlOf(path))}`,
    "-H 'Content-Type: application/json'",
    ...(hasKey() ? ['-H "Authorization: Bearer $VARIATE_API_KEY"'] : []),
    `-d ${inShell(json)}`,
  ].join(" \\\n  ");
}
