// The page's state. It is replaced and never altered, so a listener can tell what has changed.

export let state = {
  // What the address holds.
  family: null,
  parameters: {},
  gradient: null,
  seed: null,
  curl: null,
  x: null,
  y: null,
  // What is wrong with the link that was opened, until the user moves on.
  linkFaults: [],
  unknownFamily: null,
  isDragging: false,
  // The pasted numbers, each family's held and bounded parameters, and what was computed from them.
  data: null,
  restrictions: {},
  fit: null,
  ranking: null,
};

const rules = [];
const listeners = [];

/** A rule takes each new state, and returns it with whatever follows from the change. */
export const addRule = (rule) => rules.push(rule);
export const subscribe = (listener) => listeners.push(listener);

export function change(changes) {
  const before = state;
  state = rules.reduce((next, rule) => rule(next), { ...before, ...changes });
  const hasChanged = (...names) => names.some((name) => state[name] !== before[name]);
  for (const listener of listeners) listener(hasChanged, before);
}
