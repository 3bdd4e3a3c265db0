// What the user has chosen lives in the URL's fragment, so that it can be linked to: #model=lstm&sensor=attic

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The present place with some changes; null removes a key. */
export function linkTo(changes) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value != null);
  // A bare # would scroll to the top.
  return `#${new URLSearchParams(entries).toString() || "all"}`;
}

export function go(changes) {
  location.hash = linkTo(changes);
}
