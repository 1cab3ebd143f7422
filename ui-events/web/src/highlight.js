// Colours for a script. A wrong guess costs only a colour: the tokens always add up to the text.

const KEYWORDS = `as async await break case catch class const continue default delete do else enum export extends false
  finally for function if in instanceof interface let new null of return static switch this throw true try typeof
  undefined var void while yield`.split(/\s+/);

// Every closing mark is optional, so that an unclosed string is matched once instead of searched again and again.
const KINDS = {
  comment: /\/\/.*|\/\*[^]*?(?:\*\/|$)/,
  string: /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|`(?:\\[^]|[^`\\])*`?/,
  tool: /tools(?:\.[\w$]+)+|(?:progress|note)(?=\()/,
  number: /\d[\w.]*/,
  word: /[\w$]+/,
};
const TOKEN = new RegExp(
  Object.entries(KINDS)
    .map(([kind, pattern]) => `(?<${kind}>${pattern.source})`)
    .join("|"),
  "g",
);

/**
 * The script's lines, each as its tokens. Plain text has the kind `""`.
 * @param {string} script
 */
export function highlight(script) {
  /** @type {{kind: string, text: string}[][]} */
  const lines = [[]];
  const add = (/** @type {string} */ kind, /** @type {string} */ token) => {
    for (const [index, text] of token.split("\n").entries()) {
      if (index > 0) lines.push([]);
      if (text) lines.at(-1)?.push({ kind, text });
    }
  };
  let done = 0;
  for (const { 0: token, groups = {}, index } of script.matchAll(TOKEN)) {
    const kind = Object.keys(KINDS).find((name) => groups[name]) ?? "";
    if (kind === "word" && (!KEYWORDS.includes(token) || script[index - 1] === ".")) continue;
    add("", script.slice(done, index));
    add(kind === "word" ? "keyword" : kind, token);
    done = index + token.length;
  }
  add("", script.slice(done));
  return lines;
}
