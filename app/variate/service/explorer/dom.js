// Everything reaches the page as text or as a node, never as markup.

export const find = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(onclick, ...children) {
  return element("button", { type: "button", onclick }, ...children);
}

/** Fills a <dl> from [term, text] pairs. */
export function fillList(list, pairs) {
  const row = ([term, text]) => [element("dt", {}, term), element("dd", {}, text)];
  list.replaceChildren(...pairs.flatMap(row));
}
