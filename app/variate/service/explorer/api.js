// The public API, which computes all that the page shows.

const KEY = "variate-api-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const useKey = (key) => sessionStorage.setItem(KEY, key.trim());

/** Something that the user can be told, with the places in the request that it blames. */
export class Problem extends Error {
  constructor(detail, { status = 422, errors = [] } = {}) {
    super(detail);
    Object.assign(this, { status, errors });
  }

  /** Whether the same request might succeed later. Status 0 is no reply at all. */
  get mayPass() {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

const urlOf = (path) => new URL(`v1/${path}`, location.href).href;

// Left alone, JSON would turn an infinity into null, which is a missing value.
const spelled = (_, x) => (typeof x === "number" && !Number.isFinite(x) ? String(x) : x);

/** `get` and `post` for one task. Each request ends with `signal`, or after `seconds`. */
export function connect(signal, seconds) {
  async function send(path, options) {
    const headers = { "Content-Type": "application/json" };
    if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
    const timeout = AbortSignal.timeout(1000 * seconds);
    try {
      const either = AbortSignal.any([signal, timeout]);
      const reply = await fetch(urlOf(path), { headers, signal: either, ...options });
      return [reply, await reply.text()];
    } catch {
      const detail = timeout.aborted ? `gave no answer in ${seconds} seconds` : "cannot be reached";
      throw new Problem(`The server ${detail}.`, { status: 0 });
    }
  }

  async function get(path, options) {
    const [reply, text] = await send(path, options);
    signal.throwIfAborted();
    // A proxy's error or login page is no JSON.
    if (!reply.headers.get("Content-Type")?.includes("json")) {
      const status = reply.ok ? 0 : reply.status;
      throw new Problem(`The server answered ${reply.status}, without a result.`, { status });
    }
    const body = JSON.parse(text);
    if (!reply.ok) throw new Problem(body.detail, { status: reply.status, errors: body.errors });
    return body;
  }

  /** The reply's fields, with the request that gave them. `Number` reads "-Infinity" and "NaN". */
  async function post(path, body) {
    const reply = await get(path, { method: "POST", body: JSON.stringify(body, spelled) });
    const numbers = [reply.result ?? []].flat(Infinity).map(Number);
    return { ...reply, numbers, request: { path, body } };
  }

  return { get, post };
}

/** A list's text, with as many items on each line as fit the panel. */
function filled(list) {
  const items = list.slice(1, -1).trim().replace(/\s+/g, " ");
  if (items.length < 24) return `[${items}]`;
  return `[${items.replace(/(.{1,36})( |$)/g, "\n    $1")}\n  ]`;
}

export function curlCommand({ path, body }) {
  const inShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const json = JSON.stringify(body, spelled, 2).replace(/\[[^[\]{]*\]/g, filled);
  return [
    `curl ${inShell(urlOf(path))}`,
    "-H 'Content-Type: application/json'",
    ...(hasKey() ? ['-H "Authorization: Bearer $VARIATE_API_KEY"'] : []),
    `-d ${inShell(json)}`,
  ].join(" \\\n  ");
}
