// What Python and R print around their numbers. Every line keeps its place, for the messages.

const R_POSITION = /^ *\[\d+\] /gm;
const PANDAS_FOOTER = /\n(Name: .*, )?dtype: \w+\s*$/;
const NUMPY_NUMBER = /\bnp\.\w+\(([^()]*)\)/g;
// c(1, 2), [1, 2], [1 2], array([1, 2], dtype=int8) and tensor([1, 2]).
const LISTS = [
  /^(\s*)c\(([^()]*)\)\s*$/,
  /^(\s*)\[([^[\]]*)\]\s*$/,
  /^(\s*)(?:np\.)?(?:array|tensor)\(\[([^[\]]*)\][^[\]()]*\)\s*$/,
];

/** The `text` without that, and whether it `isList`: one series, however its lines are broken. */
export function unwrapped(pasted) {
  if (/^\s*\[1\] [^,]*$/.test(pasted))
    return { text: pasted.replace(R_POSITION, ""), isList: true };
  const text = pasted.replace(PANDAS_FOOTER, "").replace(NUMPY_NUMBER, "$1");
  const list = LISTS.find((pattern) => pattern.test(text));
  return { text: list ? text.replace(list, "$1$2") : text, isList: Boolean(list) };
}
