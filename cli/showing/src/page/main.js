// The controls. Each changes the state, and `show` makes the page agree with that.

let state = readAddress();
/** What is on the page now. @type {{lesson?: Lesson, timeline?: Timeline, list?: List, filter?: string}} */
const now = {};
let [isDrawPending, addressTimer] = [false, 0];

/** Back returns to before a jump, but not to before every key. @param {Partial<State>} changes @param {boolean} isJump */
function go(changes, isJump) {
  clearTimeout(addressTimer);
  if (isJump) history.replaceState(null, "", addressOf(state));
  const before = addressOf(state);
  state = { ...state, ...changes };
  show();
  if (isJump && addressOf(state) !== before) history.pushState(null, "", addressOf(state));
  // Browsers limit how often the address may change.
  else addressTimer = setTimeout(() => history.replaceState(null, "", addressOf(state)), 100);
}

function show() {
  if (now.lesson !== state.lesson) {
    now.lesson = state.lesson;
    showLesson(state.lesson, openRun);
    scrollTo(0, 0);
  }
  byId("run").value = String(state.run);
  if (byId("filter").value !== state.filter) byId("filter").value = state.filter;
  for (const kind of KINDS) byId(kind).checked = !state.hidden.includes(kind);
  byId("realTime").checked = state.isRealTime;
  const run = state.lesson.runs[state.run];
  if (!run) return void Object.assign(now, { timeline: undefined, list: undefined });
  if (now.timeline?.run !== run || now.timeline.view.isRealTime !== state.isRealTime) {
    Object.assign(now, { timeline: new Timeline(run, state.isRealTime), list: undefined });
  }
  const timeline = /** @type {Timeline} */ (now.timeline);
  const filter = JSON.stringify([state.filter, state.hidden]);
  if (!now.list || now.filter !== filter) Object.assign(now, { filter, list: applyFilter(timeline) });
  showChosen(timeline, /** @type {List} */ (now.list));
}

/** @param {Timeline} timeline @returns {List} */
function applyFilter(timeline) {
  const { crossings, gap } = timeline.run;
  const shown = crossings.filter(filterOf(state));
  timeline.matches.fill(0);
  for (const { index } of shown) timeline.matches[index] = 1;
  const [count, total, leftOut] = [shown.length, crossings.length, gap?.count].map((number) => number?.toLocaleString("en"));
  byId("count").textContent = `${count} of ${total} crossings${gap ? `. Another ${leftOut}, in the grey band, were left out` : ""}`;
  return new List(shown, timeline.threads.size > 1);
}

/** @param {Timeline} timeline @param {List} list */
async function showChosen(timeline, list) {
  const [before, chosen] = [timeline.chosen, chosenBy(state, list.crossings)];
  timeline.chosen = chosen;
  byId("story").hidden = !chosen;
  byId("side").hidden ||= !chosen;
  redraw();
  if (!chosen) return;
  list.reveal(chosen);
  if (chosen === before) return;
  timeline.reveal(chosen);
  const details = await detailsOf(chosen);
  if (now.timeline?.chosen === chosen) showDetails(chosen, details, timeline.view.times[0]);
}

function redraw() {
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(() => {
    isDrawPending = false;
    now.timeline?.draw();
    now.list?.draw(now.timeline?.chosen);
  });
}

/** @param {Crossing | undefined} crossing @param {boolean} isJump */
function choose(crossing, isJump) {
  if (crossing) go({ at: crossing.index }, isJump);
}

/** @param {number} run */
function openRun(run) {
  if (run !== state.run) go(freshState(state.lesson, run), true);
  byId("explorer").scrollIntoView();
  byId("list").focus({ preventScroll: true });
}

/** @param {Lesson | undefined} lesson */
function openLesson(lesson) {
  if (lesson) go(freshState(lesson, 0), true);
}

/** @param {number} factor */
function zoom(factor) {
  const { view, chosen } = now.timeline ?? {};
  view?.zoom(factor, chosen ? view.place(chosen.start) : NaN);
  redraw();
}

/** Returns the action, unless the key is for whatever has the focus. @param {KeyboardEvent} event @returns {(() => void) | undefined} */
function actionOf({ key, target, ctrlKey, metaKey, altKey }) {
  const isIn = (/** @type {string} */ selector) => target instanceof Element && target.closest(selector) !== null;
  if (ctrlKey || metaKey || altKey || !now.list) return undefined;
  if (isIn("#filter")) return key === "Enter" ? () => byId("list").focus() : undefined;
  if (isIn("select, #source, #text")) return undefined;
  /** @type {Record<string, number | undefined>} */
  const rows = { ArrowRight: 1, ArrowLeft: -1, ...(isIn("#list") && { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, Home: -Infinity, End: Infinity }) };
  /** @type {Record<string, number | undefined>} */
  const factors = { "+": 2, "=": 2, "-": 0.5, 0: 1e-12 };
  const [step, factor] = [rows[key], factors[key]];
  if (step) return () => choose(now.list?.stepFrom(now.timeline?.chosen, step), false);
  if (factor) return () => zoom(factor);
  return key === "/" ? () => byId("filter").focus() : undefined;
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (action) event.preventDefault();
  action?.();
});

/** Where the pointer was last, and how far it has moved since it went down. */
const drag = { x: 0, y: 0, distance: 0 };
/** @type {HTMLElement} */
const canvas = byId("timeline");
canvas.onpointerdown = (event) => {
  Object.assign(drag, { x: event.clientX, y: event.clientY, distance: 0 });
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!canvas.hasPointerCapture(event.pointerId) || !now.timeline) return;
  const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
  Object.assign(drag, { x: event.clientX, y: event.clientY, distance: drag.distance + Math.abs(dx) + Math.abs(dy) });
  now.timeline.view.pan(now.timeline.placeAt(0) - now.timeline.placeAt(dx));
  byId("lanes").scrollTop -= dy;
  redraw();
};
canvas.onclick = (event) => {
  if (drag.distance < 5) choose(now.timeline?.crossingAt(event.offsetX, event.offsetY), true);
};
// A plain turn of the wheel scrolls, as it does anywhere. A pinch comes as Ctrl and the wheel.
canvas.onwheel = (event) => {
  const { timeline } = now;
  if (!timeline || !(event.ctrlKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))) return;
  event.preventDefault();
  timeline.view.pan(timeline.placeAt(event.deltaX) - timeline.placeAt(0));
  if (event.ctrlKey) timeline.view.zoom(Math.exp(-event.deltaY / 150), timeline.placeAt(event.offsetX));
  redraw();
};

byId("rows").onclick = (event) => choose(now.list?.crossingAt(event), true);
byId("zoomIn").onclick = () => zoom(2);
byId("zoomOut").onclick = () => zoom(0.5);
byId("zoomAll").onclick = () => zoom(1e-12);
byId("realTime").onchange = () => go({ isRealTime: byId("realTime").checked }, false);
byId("filter").oninput = () => go({ filter: byId("filter").value }, false);
for (const kind of KINDS) byId(kind).onchange = () => go({ hidden: KINDS.filter((kind) => !byId(kind).checked) }, false);
byId("run").onchange = () => go(freshState(state.lesson, Number(byId("run").value)), true);
byId("lesson").onchange = () => openLesson(lessons.find(({ name }) => name === byId("lesson").value));
byId("previous").onclick = () => openLesson(lessons[lessons.indexOf(state.lesson) - 1]);
byId("next").onclick = () => openLesson(lessons[lessons.indexOf(state.lesson) + 1]);
byId("alike").onclick = () => {
  const { run, chosen } = now.timeline ?? {};
  const alike = run?.crossings.findLast(({ index, name, packed }) => packed && name === chosen?.name && index < chosen.index);
  if (alike) go({ at: alike.index, filter: "", hidden: [] }, true);
};
byId("list").onscroll = byId("lanes").onscroll = matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
new ResizeObserver(redraw).observe(byId("explorer"));
for (const name of ["popstate", "hashchange", "pageshow"]) {
  addEventListener(name, () => {
    clearTimeout(addressTimer);
    state = readAddress();
    show();
  });
}

const isTour = lessons[0].name !== "";
document.body.className = isTour ? "tour" : "single";
byId("lessons").hidden = !isTour;
byId("command").hidden = isTour;
byId("command").textContent = lessons[0].title;
byId("lesson").append(...lessons.map(({ name, title }, index) => new Option(`${index + 1}. ${name}: ${title}`, name)));
show();
