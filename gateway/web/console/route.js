// Which view is shown. All of it is in the address's fragment, so it can be bookmarked and is never sent.

import { redraw } from "./dom.js";

export function current() {
  const [, path, query] = /^#?([^?]*)\??(.*)/.exec(location.hash);
  return { path: path.split("/").filter(Boolean).map(decoded), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function address(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${given && `?${given}`}`;
}

/** Changes the view's filters, without a step in the browser's history. */
export function refine(changes) {
  const { path, query } = current();
  history.replaceState(null, "", address(path, { ...query, ...changes }));
  redraw();
}
