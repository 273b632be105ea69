// Makes elements. A string always becomes text and is never parsed, so nobody's markup can run.

/** As in `h("button.primary", { onclick }, "Play")`. Children that are null or false are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const drawnFrom = new WeakMap();

/** Fills `element` with `draw()` unless it shows this `state` already, which keeps focus and scrolling. */
export function refresh(element, state, draw = () => state) {
  const text = JSON.stringify(state ?? null);
  if (drawnFrom.get(element) === text) return;
  drawnFrom.set(element, text);
  fill(element, draw());
}

/** Whether moving the focus would interrupt nobody. */
export function focusIsFree() {
  const active = document.activeElement;
  return active === document.body || active.disabled || active.getClientRects().length === 0;
}
