/**
 * The element of index.html that has this id.
 * @param {string} id
 */
export function part(id) {
  const node = document.getElementById(id);
  if (!node) throw new Error(`The page has no #${id}.`);
  return node;
}

/** A random name. `crypto.randomUUID` is missing on pages served over plain HTTP from another machine. */
export function randomName() {
  return [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
