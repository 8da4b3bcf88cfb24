// Reads the page's own data, which mod.rs wrote.

/**
 * @typedef {object} Crossing
 * @property {number} index In its run, which is in order of time.
 * @property {number} tid
 * @property {number} way 0 for a system call, 1 for an exception, 2 for an interrupt.
 * @property {number} start In nanoseconds.
 * @property {number} end
 * @property {string} name
 * @property {string} line
 * @property {string} words What the filter looks in.
 * @property {Wait[]} waits
 * @property {boolean} isRoutine
 * @property {boolean} returns
 * @property {boolean} isListed If not, `-e trace=` left it out.
 * @property {boolean} isFatal
 * @property {string} packed The details of its batch, or nothing if it has none.
 * @property {number} position In that batch.
 */
/** @typedef {[from: number, until: number | null, isBlocked: boolean, wake: [time: number, tid: number, by: string] | null]} Wait */
/** @typedef {[file: string, from: number, to: number]} Span */
/**
 * @typedef {object} Details
 * @property {[actor: number, actorName: string, text: string, source: Span | null][]} steps
 * @property {string} names Of the registers.
 * @property {string} before
 * @property {string | null} after
 * @property {[string, string][]} stacks
 * @property {string} upperHalf
 * @property {[string, string]} pointer
 * @property {([string, string, string, string] | null)[]} regions
 */
/**
 * @typedef {object} Run
 * @property {string} title
 * @property {string[]} modes
 * @property {Crossing[]} crossings
 * @property {{tid: number, start: number}} [focus] The crossing that it is about.
 * @property {{count: number, from: number, to: number}} [gap] What a very long run left out.
 */
/** @typedef {{form: string, text: string, run?: number}} Paragraph */
/** @typedef {{name: string, title: string, paragraphs: Paragraph[], runs: Run[]}} Lesson */

const { lessons, sources } = readPage();

/** @returns {{lessons: Lesson[], sources: Record<string, string | null>}} */
function readPage() {
  /** @type {Lesson[]} */
  const lessons = [];
  /** @type {Record<string, string | null>} */
  let sources = {};
  for (const script of document.querySelectorAll('script[type="application/json"]')) {
    const part = JSON.parse(script.textContent ?? "");
    if (part.kind === "lesson") lessons.push({ name: part.name, title: part.title, paragraphs: [], runs: [] });
    const { paragraphs, runs } = lessons[lessons.length - 1];
    const run = runs[runs.length - 1];
    if (part.kind === "text") paragraphs.push(part);
    if (part.kind === "run") {
      // A run comes straight after its transcript.
      if (paragraphs.length > 0) paragraphs[paragraphs.length - 1].run = runs.length;
      runs.push({ title: part.title, modes: part.modes, crossings: [] });
    }
    if (part.kind === "batch") run.crossings.push(...readBatch(part));
    if (part.kind === "focus") run.focus = part;
    if (part.kind === "gap") run.gap = part;
    if (part.kind === "sources") sources = part.files;
  }
  // They were written as they ended.
  for (const { crossings } of lessons.flatMap((lesson) => lesson.runs)) {
    crossings.sort((a, b) => a.start - b.start).forEach((crossing, index) => (crossing.index = index));
  }
  return { lessons, sources };
}

/**
 * row.rs says what a row has.
 * @param {{rows: [number, number, number, number, string, string, number, Wait[], string][], detailed: number[], details: string}} batch
 * @returns {Crossing[]}
 */
function readBatch({ rows, detailed, details }) {
  const hasDetails = new Set(detailed);
  return rows.map(([tid, way, start, length, name, line, flags, waits, files], position) => ({
    index: 0, tid, way, start, end: start + length, name, line, waits, position,
    words: `${line} ${files}`.toLowerCase(),
    isRoutine: (flags & 1) > 0, returns: (flags & 2) > 0, isListed: (flags & 4) === 0, isFatal: (flags & 8) > 0,
    packed: hasDetails.has(position) ? details : "",
  }));
}

/** @type {{packed: string, batch: Promise<Details[]>} | undefined} */
let lastUnpacked;

/** @param {Crossing} crossing @returns {Promise<Details | undefined>} */
async function detailsOf({ packed, position }) {
  if (!packed) return undefined;
  if (lastUnpacked?.packed !== packed) {
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    lastUnpacked = { packed, batch: new Response(stream).json() };
  }
  return (await lastUnpacked.batch)[position];
}

/**
 * The first index for which `isBefore` is false.
 * @param {number} length @param {(index: number) => boolean} isBefore @returns {number}
 */
function search(length, isBefore) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number} nanos @returns {string} */
function duration(nanos) {
  /** @type {[number, string][]} */
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([size]) => nanos >= size) ?? [1, "ns"];
  return `${(nanos / size).toFixed(nanos / size < 10 && size > 1 ? 1 : 0)} ${unit}`;
}

/** @param {string} id @returns {HTMLInputElement} */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * Strings become text nodes, so nothing from a program is ever read as markup.
 * @param {string} tag @param {string} className @param {(Node | string)[]} children @returns {HTMLElement}
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** The ways in differ in shape, and not only in colour. @param {Crossing} crossing @returns {HTMLElement} */
function shapeOf({ way, isFatal }) {
  return isFatal ? make("span", "way1", "✖ ") : make("span", `way${way}`, `${"●▲◆"[way]} `);
}
