// The look of a story. Light and dark follow the page's `color-scheme`.

const icon = (/** @type {string} */ path) => `clip-path: path("${path}")`;

export const styles = /* css */ `
:host {
  display: block;
  container-type: inline-size;
  --accent: var(--story-accent, light-dark(#0b6b78, #5fd0dc));
  --surface: var(--story-surface, light-dark(#fff, #181d22));
  --text: var(--story-text, light-dark(#17212a, #e6ebef));
  --muted: light-dark(#566470, #9aa8b4);
  --sunken: color-mix(in srgb, var(--text) 3.5%, var(--surface));
  --line: color-mix(in srgb, var(--text) 13%, var(--surface));
  --good: light-dark(#17703c, #6bd394);
  --warn: light-dark(#8a5200, #f0bb5e);
  --bad: light-dark(#b3261e, #ff958c);
  --mono: ui-monospace, "SF Mono", "Cascadia Mono", Menlo, Consolas, "Liberation Mono", monospace;
}
:host([hidden]), [hidden] { display: none !important; }
* { box-sizing: border-box; min-width: 0; }
p, ul, dl, dd { margin: 0; padding: 0; }
ul { list-style: none; }
code, .pane { font: 12.5px/1.6 var(--mono); }
button, input, select, textarea { font: inherit; color: inherit; accent-color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
.button:focus-visible, input:focus-visible { outline-offset: 2px; }
.spoken { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

.card {
  --tone: var(--accent);
  position: relative; overflow: clip; overflow-wrap: anywhere;
  font-size: 14px; line-height: 1.45; color: var(--text); background: var(--surface);
  border: 1px solid var(--line); border-radius: var(--story-radius, 12px); box-shadow: 0 1px 2px #0000000d;
}
.card:is([data-state="waiting"], [data-state="partial"]) { --tone: var(--warn); }
.card[data-state="done"] { --tone: var(--good); }
.card[data-state="failed"] { --tone: var(--bad); }
.card:is([data-state="stopped"], [data-state="unknown"]) { --tone: var(--muted); }
.away :is(.head, .question, .preview, .change-row) .actions, .away :is(.hairline, .question > .limits, .extras) {
  display: none !important;
}
.entries { display: grid; grid-template-columns: minmax(0, 1fr); gap: 10px; }
.entries > .button { color: var(--text); }
code { unicode-bidi: isolate; }

.head { display: flex; align-items: center; }
.head > .actions { flex: none; padding-right: 14px; }
.head > .actions:not(:has(> :not([hidden]))) { display: none; }
.toggle {
  flex: 1; display: flex; align-items: center; gap: 12px; padding: 12px 16px;
  text-align: start; background: none; border: 0; border-radius: 11px; cursor: pointer;
}
.words { flex: 1; display: grid; }
.title, .verdict { font-weight: 600; }
.verdict { color: var(--warn); }
.direct .toggle { padding-block: 8px; }
.aside { margin-top: -6px; padding: 0 16px 10px 52px; font-size: 12.5px; }
.notice { display: flex; align-items: center; justify-content: space-between; gap: 8px; padding: 8px 16px; border-top: 1px solid var(--line); }
.notice .button { flex: none; }
.subtitle { font-size: 13px; color: var(--muted); font-variant-numeric: tabular-nums; }
.title {
  overflow: hidden; text-overflow: ellipsis; white-space: nowrap;
}
.toggle[aria-expanded="true"] :is(.title, .subtitle) { white-space: normal; }
.chevron {
  flex: none; display: inline-block; width: 7px; height: 7px; margin: 0 3px; rotate: -45deg;
  border: solid var(--muted); border-width: 0 1.5px 1.5px 0; transition: rotate .15s;
}
[aria-expanded="true"] > .chevron, [open] > summary > .chevron { rotate: 45deg; }

.mark {
  flex: none; width: 24px; height: 24px; border-radius: 50%; forced-color-adjust: none;
  background: color-mix(in srgb, var(--tone) 15%, var(--surface));
}
.mark::before { content: ""; display: block; width: 24px; height: 24px; background: var(--tone); }
[data-state="done"] .mark::before { ${icon("M6.5 12.4l1.4-1.4 2.6 2.6 5.6-5.6 1.4 1.4-7 7z")}; }
:is([data-state="failed"], [data-state="partial"]) .mark::before { ${icon("M11 6.5h2v7h-2zM11 15.5h2v2h-2z")}; }
[data-state="stopped"] .mark::before { ${icon("M8 8h8v8h-8z")}; }
[data-state="unknown"] .mark::before { ${icon("M7 11h10v2h-10z")}; }
[data-state="waiting"] .mark::before { ${icon("M8.5 7.5h2.5v9h-2.5zM13 7.5h2.5v9h-2.5z")}; }
[data-state="running"] .mark { background: none; }
[data-state="running"] .mark::before {
  background: none; box-sizing: border-box; scale: .8; border-radius: 50%;
  border: 3px solid var(--line); border-top-color: var(--tone); animation: spin .9s linear infinite;
}
.hairline { height: 2px; background: var(--line); overflow: hidden; forced-color-adjust: none; }
.hairline > div { width: 0; height: 100%; background: var(--tone); transition: width .25s; }
[data-state="running"] .hairline:not([aria-valuenow]) > div { width: 25%; animation: sweep 1.6s ease-in-out infinite; }
@keyframes spin { to { rotate: 1turn; } }
@keyframes sweep { from { translate: -100%; } to { translate: 400%; } }

.counters { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; padding: 0 16px 12px 52px; font-size: 12.5px; }
:is([data-state="running"], [data-state="waiting"]) > .counters { padding: 10px 16px; }
.counters::after { content: attr(data-more); color: var(--muted); }
.counters li {
  display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 6px; padding: 1px 10px;
  background: var(--sunken); border: 1px solid var(--line); border-radius: 12px;
}
.counters .outcome { flex: 0 1 auto; }
.counters .outcome::before { content: "· "; color: var(--muted); }
.counters b { flex: none; font-weight: 600; font-variant-numeric: tabular-nums; }
.error { font: 12.5px/1.6 var(--mono); white-space: pre-wrap; }
.error, .problem { color: var(--bad); }
.card > .problem { padding: 0 16px 12px; }
.caution { color: var(--warn); }

.actions { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; }
.button {
  min-height: 32px; padding: 0 13px; font-size: 13px; font-weight: 550; cursor: pointer;
  background: var(--surface); border: 1px solid color-mix(in srgb, var(--text) 22%, var(--surface)); border-radius: 8px;
}
.button:hover, summary:hover { background: color-mix(in srgb, var(--text) 6%, var(--surface)); }
.button.primary { color: var(--surface); background: var(--accent); border-color: transparent; }
.button.primary:hover { background: color-mix(in srgb, var(--accent) 85%, var(--text)); }
.button[aria-disabled] { cursor: progress; }
.button.quiet { min-height: 26px; padding: 0 9px; font-size: 12.5px; color: var(--muted); border-color: transparent; }
.button[aria-pressed="true"] { color: var(--text); background: var(--sunken); border-color: var(--line); }
.button.more { width: 100%; min-height: 34px; border-top-color: var(--line); border-radius: 0; }
.button.deny { margin-inline-start: auto; }

.question, .preview, .record, .ending { display: grid; gap: 10px; padding: 14px 16px 16px; border-top: 1px solid var(--line); }
.question { --tone: var(--warn); background: color-mix(in srgb, var(--tone) 6%, var(--surface)); }
.question.grave { --tone: var(--bad); }
.preview { background: var(--sunken); }
.ask { font-weight: 600; }
.badge {
  margin-inline-end: 5px; padding: 2px 8px; font-size: 12px; white-space: nowrap;
  color: var(--tone); border: 1px solid color-mix(in srgb, var(--tone) 45%, transparent); border-radius: 6px;
}
.reasons { list-style: disc; padding-inline-start: 18px; }
.reasons ::marker { color: var(--tone); }
.fields { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 3px 16px; padding: 10px 12px; }
.fields dt { color: var(--muted); }
.fields dd { white-space: pre-wrap; }
.fields .pane { max-height: 12em; font: inherit; }
.pane.queued { max-height: 9em; font: inherit; white-space: normal; }
.change dd:last-child { color: var(--warn); font-weight: 600; }
.places { display: block; font-size: 13px; color: var(--muted); }
.places bdi {
  display: inline-block; max-width: 100%; margin: 1px 0; padding: 0 6px;
  color: var(--text); background: var(--surface); border: 1px solid var(--line); border-radius: 5px;
}
.limits > summary { width: fit-content; min-height: 24px; padding: 0 6px 0 0; gap: 6px; color: var(--muted); }
.limits > summary:hover { background: none; color: var(--text); }
.limits > .inside { padding: 6px 0 2px 19px; }
.limits label { display: flex; align-items: center; gap: 8px; font-size: 13px; }
.limits + .limits { margin-top: -8px; }
[type="number"], [type="text"], [type="search"], select, textarea {
  flex: none; width: 7em; padding: 4px 8px; background: var(--surface); border: 1px solid var(--muted); border-radius: 6px;
}
[type="text"] { flex: 1; }
.editor { display: grid; gap: 8px; }
.editor label, .limits .editor label { display: grid; justify-items: start; gap: 2px; }
/* Under 16px, a phone zooms in on a field that gets the focus. */
.editor :is([type="text"], select, textarea) { width: 100%; font-size: 16px; resize: vertical; }
.job { display: grid; padding: 12px 16px; font-weight: 600; }
.card > .question:first-child { border-top: 0; }
::placeholder { color: var(--muted); }

.headline { display: grid; gap: 2px; font-size: 17px; line-height: 1.3; font-weight: 650; text-wrap: balance; }
.lead { display: grid; gap: 10px; }
.apart, .usual, .shared { display: grid; gap: 6px; }
.apart > .label { font-size: 14px; color: var(--warn); }
.apart .checklist { border-color: var(--warn); }
.usual > .caption { margin: 0; justify-content: end; }
.caption > .button { flex: none; }
[type="search"] { flex: 1; margin-inline-end: 4px; padding: 5px 8px; }
.usual .quiet:not(:hover) { background: none; }
.skip:not(:focus) { position: absolute; clip-path: inset(50%); }
.shared { gap: 2px; font-size: 13px; }
.shared .fields { grid-template-columns: fit-content(30%) 1fr; gap: 2px 12px; padding: 6px 10px; background: none; }
.shared .fields dd + dt { margin: 0; }
.box.activity { max-height: min(60vh, 460px); overflow: auto; }
.checklist .rows > li { position: relative; }
.checklist summary { align-items: baseline; gap: 8px; padding: 9px 12px 9px 44px; font-size: 14px; }
.checklist summary .chevron { order: 1; }
.checklist .inside { gap: 12px; padding: 10px 12px 12px; background: var(--sunken); border-top: 1px solid var(--line); }
.checklist .caption { gap: 8px; margin: 0; }
.checklist .ask { flex: 1; display: flex; align-items: center; gap: 8px; min-height: 32px; }
.tick { position: absolute; display: grid; place-items: center; width: 44px; height: 40px; }
[type="checkbox"] { flex: none; width: 18px; height: 18px; margin: 0; }
.brief { flex: 1; display: grid; gap: 1px; }
.about { font-weight: 650; }
.brief .badge, blockquote .badge { display: inline-block; padding: 0 6px; }
.brief .badge::first-letter { text-transform: uppercase; }
.brief .caution { font-weight: 550; }
[data-fate="out"] .deed { color: var(--muted); }
.name { color: var(--muted); }
.gap, .stand-in { padding: 0 5px; color: var(--accent); border-radius: 5px; }
.gap { background: color-mix(in srgb, var(--accent) 12%, var(--surface)); }
.stand-in { font-style: italic; border: 1px dashed; }
/* The foot's margin keeps it off the top of the list while it sticks, and the margin above cancels that at rest. */
.rest { --clear: 170px; background: inherit; }
.extras { display: grid; gap: 8px; padding: 10px 0; margin-bottom: calc(-1 * var(--clear)); }
.foot {
  position: sticky; bottom: 0; display: grid; gap: 6px; margin: var(--clear) -16px -16px; padding: 8px 16px 12px;
  background: inherit; border-top: 1px solid var(--line);
}
.outlook { font-weight: 600; }
/* The keyboard's focus is never scrolled to behind the buttons. */
:is(.usual, .extras) :is(input, select, textarea, summary, button) { scroll-margin-bottom: 130px; }
.ending { --tone: var(--warn); }
.ending .allowed { display: grid; font-weight: 600; }
.ending .brief { padding: 8px 12px; }
blockquote { margin: 0; padding: 4px 12px; white-space: pre-wrap; border-inline-start: 3px solid var(--warn); }
.developers > .inside { gap: 14px; padding-inline-start: 0; }

.record { gap: 14px; padding-top: 10px; }
.attempts { display: grid; grid-template-columns: minmax(0, 1fr); gap: 10px; }
.attempts .error { padding: 6px 0 0; }
.caption { display: flex; align-items: center; gap: 2px; min-height: 26px; margin-bottom: 5px; }
.label { flex: 1; font-size: 12.5px; font-weight: 600; color: var(--muted); }
.size { font-size: 12.5px; color: var(--muted); }
.box, .pane, .fields { background: var(--surface); border: 1px solid var(--line); border-radius: 8px; }
.box { overflow: hidden; }
.files { max-height: 300px; overflow: auto; }
.pane { max-height: 320px; padding: 8px 12px; overflow: auto; white-space: pre-wrap; background: var(--sunken); }
.rows > li + li, .group > .inside { border-top: 1px solid var(--line); }
summary, .row { display: flex; align-items: center; gap: 10px; min-height: 34px; padding: 4px 12px; font-size: 13px; }
summary { cursor: pointer; list-style: none; }
summary::-webkit-details-marker { display: none; }
.row { padding-inline-start: 35px; }
.inside, .call { display: grid; gap: 6px; }
.inside { padding: 4px 12px 12px 35px; }
.group > .inside { padding: 0 0 0 12px; }
.step { flex: none; min-width: 2ch; text-align: end; color: var(--muted); font-variant-numeric: tabular-nums; }
.verb { flex: none; width: 5.5em; color: var(--muted); }
.gist { flex: 1; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.group > summary .gist { color: var(--muted); }
summary .outcome { max-width: 45%; text-align: end; }
.outcome { flex: none; font-size: 12.5px; color: var(--muted); }
[data-outcome="done"] { color: var(--good); }
[data-outcome="failed"] { color: var(--bad); }
[data-outcome]:not([data-outcome="done"], [data-outcome="failed"], [data-outcome="running"]) { color: var(--warn); }
.filters { display: flex; flex-wrap: wrap; gap: 4px; margin-bottom: 6px; }
.filters .button { border-color: var(--line); border-radius: 13px; }
.filters [aria-pressed="true"] { border-color: var(--accent); }
.row.change-row { padding-inline-start: 12px; }
.deed { flex: 1; }
.deed code { color: var(--muted); }
.change-row .actions:not(:has(> :not([hidden]))) { display: none; }
.grants:not([open]) { margin-block: -6px; background: none; border-color: transparent; box-shadow: none; }
.grants > summary { padding-inline: 16px; font-weight: 600; color: var(--muted); border-radius: 11px; }
.grants > .inside { padding: 4px 16px 14px; }
.grants .deed { padding-block: 4px; }
.grants .deed code { color: var(--text); font-weight: 600; }
.change-row .actions { flex: none; }
.change-row .button { min-height: 26px; }
.stepper { display: grid; gap: 10px; padding: 12px; }
.stepper [type="number"] { margin-inline-start: 4px; }
.stepper [type="range"] { flex: 1 1 5em; }
.stepper .inside { padding: 0; }
.place { font-weight: 600; }
.added { color: var(--good); }
.removed { color: var(--bad); }

.code { position: relative; padding: 8px 0; counter-reset: line; tab-size: 2; }
.line { display: flex; padding-inline-end: 12px; counter-increment: line; }
.line::before { content: counter(line); flex: none; width: 5ch; margin-inline-end: 2ch; text-align: end; color: var(--muted); }
.line > :first-child { flex: 1; }
.failing { background: color-mix(in srgb, var(--bad) 9%, var(--surface)); box-shadow: inset 3px 0 var(--bad); }
.marker { flex: none; padding-inline-start: 1ch; color: var(--bad); font-weight: 600; user-select: none; }
.comment { color: var(--muted); font-style: italic; }
.keyword { color: light-dark(#7a35b8, #cfa6f7); }
.string { color: var(--good); }
.number { color: var(--warn); }
.tool { color: light-dark(#0b5fb0, #7fbcff); font-weight: 600; }

@container (max-width: 480px) {
  .head { flex-wrap: wrap; }
  :not([data-state="running"], [data-state="waiting"]) > .head > .actions { width: 100%; padding: 0 16px 12px 52px; }
  .title { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; white-space: normal; }
  [aria-expanded="true"] .title { display: block; }
  .question .actions .button { flex: 1 1 40%; min-height: 40px; }
  .fields { grid-template-columns: 1fr; gap: 0; }
  .marker { position: absolute; clip-path: inset(50%); }
  .row.change-row { flex-wrap: wrap; justify-content: end; row-gap: 2px; padding-block: 6px; }
  .change-row .deed { flex-basis: 80%; }
  .files :is(summary, .row) { flex-wrap: wrap; gap: 0 10px; }
  .question { padding-inline: 12px; }
  .foot { margin-inline: -12px; padding-inline: 12px; }
  .foot .actions .button.allow-plan { flex-basis: 50%; }
  .foot .actions .button.deny { flex-basis: 30%; }
  .fields dd + dt { margin-top: 6px; }
  .inside { padding-inline-start: 12px; }
}
@media (prefers-reduced-motion: reduce) {
  *, ::before { animation: none !important; transition: none !important; }
}
`;
