// The whole view lives in the URL's fragment, so links, Back and Forward all work: #model=lstm&sensor=attic

/** An empty value counts as absent. */
export const place = () =>
  Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));

/** The present place with some changes; null removes a key. */
export function linkTo(changes) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value || value === 0);
  // A bare # would scroll to the top.
  return `#${new URLSearchParams(entries).toString().replaceAll("%3A", ":") || "all"}`;
}

/** Moves to another view, as a link does. */
export function go(changes) {
  location.hash = linkTo(changes);
}

/** Changes the address without a step for Back to undo, and without loading anything. */
export function amend(changes) {
  if (linkTo(changes) !== location.hash) history.replaceState(null, "", linkTo(changes));
}
