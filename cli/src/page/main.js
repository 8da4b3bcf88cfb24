// The controls, and the list of crossings.

const ROW_HEIGHT = 24;
/** Browsers can't make an element much taller than this. */
const TALLEST = 15e6;

const { runs, sources } = readPage();
const timeline = new Timeline(/** @type {HTMLCanvasElement} */ (byId("timeline")));
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
/** The crossings that pass the filter. @type {Crossing[]} */
let shown = [];
let isDrawPending = false;

function redraw() {
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(() => {
    isDrawPending = false;
    timeline.draw();
    drawList();
  });
}

/** How many rows one pixel of scrolling passes. @returns {number} */
function rowsPerPixel() {
  const [list, height] = [byId("list"), shown.length * ROW_HEIGHT];
  return height <= TALLEST ? 1 / ROW_HEIGHT : (height - list.clientHeight) / (TALLEST - list.clientHeight) / ROW_HEIGHT;
}

/** Only the rows in view exist. */
function drawList() {
  const list = byId("list");
  const top = list.scrollTop * rowsPerPixel();
  const rows = shown.slice(Math.floor(top), Math.ceil(top + list.clientHeight / ROW_HEIGHT)).map((crossing, index) => {
    const thread = timeline.threads.size > 1 ? `${crossing.tid || "-"} ` : "";
    const row = make("div", "", make("span", `way${crossing.way}`, `${SHAPES[crossing.way]} `), thread + crossing.line);
    row.style.top = `${list.scrollTop + (index - (top % 1)) * ROW_HEIGHT}px`;
    row.role = "option";
    row.title = crossing.line;
    row.ariaSelected = String(crossing === timeline.chosen);
    row.onpointerdown = () => choose(crossing);
    return row;
  });
  byId("rows").replaceChildren(...rows);
}

/** @returns {number} */
function chosenIndex() {
  return search(shown.length, (index) => shown[index].start < (timeline.chosen?.start ?? 0));
}

/** @param {Crossing | undefined} crossing */
async function choose(crossing) {
  if (!crossing) return;
  timeline.chosen = crossing;
  timeline.reveal(crossing);
  const [list, index] = [byId("list"), chosenIndex()];
  const [top, visible] = [list.scrollTop * rowsPerPixel(), list.clientHeight / ROW_HEIGHT];
  if (index < top || index + 1 > top + visible) list.scrollTop = (index - visible / 2) / rowsPerPixel();
  redraw();
  const details = await detailsOf(crossing);
  if (timeline.chosen === crossing) showDetails(crossing, details, sources);
}

/** @returns {Run} */
function currentRun() {
  return runs[Number(input("run").value)];
}

function applyFilter() {
  const { crossings } = currentRun();
  const text = input("filter").value.trim().toLowerCase();
  const [ways, routine] = [[0, 1, 2].map((way) => input(`way${way}`).checked), input("routine").checked];
  shown = crossings.filter((crossing) => ways[crossing.way] && (routine || !crossing.routine) && crossing.line.toLowerCase().includes(text));
  timeline.matching = new Set(shown);
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${crossings.length.toLocaleString("en")} crossings`;
  byId("rows").style.height = `${Math.min(TALLEST, shown.length * ROW_HEIGHT)}px`;
  byId("details").hidden = shown.length === 0;
  const { chosen } = timeline;
  choose(chosen && timeline.matching.has(chosen) ? chosen : (shown.find((crossing) => !crossing.routine) ?? shown[0]));
  redraw();
}

function openRun() {
  const { title, notes, crossings } = currentRun();
  document.title = `${title} · ringside`;
  byId("notes").hidden = notes.length === 0;
  byId("noteText").replaceChildren(...notes.map((note) => make("p", "", note)));
  timeline.load(crossings);
  applyFilter();
}

/** @param {() => void} change @returns {() => void} */
function thenRedraw(change) {
  return () => {
    change();
    redraw();
  };
}

const step = (/** @type {number} */ by) => () => choose(shown[Math.min(Math.max(chosenIndex() + by, 0), shown.length - 1)]);
/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  ArrowRight: step(1), ArrowDown: step(1), ArrowLeft: step(-1), ArrowUp: step(-1),
  PageDown: step(20), PageUp: step(-20), Home: step(-Infinity), End: step(Infinity),
  "+": () => byId("zoomIn").click(), "=": () => byId("zoomIn").click(), "-": () => byId("zoomOut").click(),
  0: () => byId("zoomAll").click(), "/": () => byId("filter").focus(),
};

addEventListener("keydown", (event) => {
  const isTyping = event.target === byId("filter") || event.target === byId("run");
  if (isTyping && (event.key === "Enter" || event.key === "Escape")) byId("list").focus();
  const action = KEYS[event.key];
  if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

/** How far the pointer has moved since it went down. */
let dragged = 0;
/** @type {HTMLCanvasElement} */
const canvas = timeline.canvas;
canvas.onpointerdown = (event) => {
  dragged = 0;
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!canvas.hasPointerCapture(event.pointerId)) return;
  dragged += Math.abs(event.movementX);
  timeline.pan(timeline.placeAt(0) - timeline.placeAt(event.movementX));
  redraw();
};
canvas.onclick = (event) => {
  if (dragged < 4) choose(timeline.crossingAt(event.offsetX, event.offsetY));
};
canvas.onwheel = (event) => {
  // Over the threads' names, the wheel scrolls through them.
  if (event.offsetX < timeline.layout.left) return;
  event.preventDefault();
  timeline.pan(timeline.placeAt(event.deltaX) - timeline.placeAt(0));
  timeline.zoom(Math.exp(-event.deltaY / 300), timeline.placeAt(event.offsetX));
  redraw();
};

byId("zoomIn").onclick = thenRedraw(() => timeline.zoom(2));
byId("zoomOut").onclick = thenRedraw(() => timeline.zoom(0.5));
byId("zoomAll").onclick = thenRedraw(() => timeline.showAll());
byId("realTime").onchange = thenRedraw(() => {
  timeline.realTime = input("realTime").checked;
  timeline.showAll();
});
for (const id of ["filter", "way0", "way1", "way2", "routine"]) byId(id).oninput = applyFilter;
byId("list").onscroll = byId("lanes").onscroll = byId("notes").ontoggle = redraw;
addEventListener("resize", redraw);
byId("run").append(...runs.map((run, index) => new Option(run.title, String(index))));
byId("run").onchange = () => {
  openRun();
  byId("list").focus();
};
openRun();
