// Reads the page's own data, which mod.rs wrote.

/**
 * @typedef {object} Crossing
 * @property {number} tid
 * @property {number} way 0 for a system call, 1 for an exception, 2 for an interrupt.
 * @property {number} start In nanoseconds.
 * @property {number} end
 * @property {string} name
 * @property {string} line
 * @property {number[]} switches When the thread left the CPU and came back, in turn.
 * @property {boolean} routine
 * @property {boolean} returns
 * @property {string} packed The details of its batch.
 * @property {number} position In that batch.
 */
/**
 * @typedef {object} Details
 * @property {[string, string, [string, number, number] | null][]} steps
 * @property {string} names Of the registers.
 * @property {string} before
 * @property {string | null} after
 * @property {[string, string][]} stacks
 * @property {string} upperHalf
 * @property {[string, string]} pointer
 * @property {([string, string, string, string] | null)[]} regions
 */
/** @typedef {{title: string, notes: string[], modes: string[], crossings: Crossing[]}} Run */

const SHAPES = ["●", "▲", "◆"];

/** @returns {{runs: Run[], sources: Record<string, string>}} */
function readPage() {
  /** @type {Run[]} */
  const runs = [];
  /** @type {Record<string, string>} */
  let sources = {};
  for (const script of document.querySelectorAll('script[type="application/json"]')) {
    const part = JSON.parse(script.textContent ?? "");
    const run = runs[runs.length - 1];
    if (part.kind === "run") runs.push({ title: part.title, notes: [], modes: [], crossings: [] });
    if (part.kind === "note") run.notes.push(part.text);
    if (part.kind === "batch") run.modes = part.modes;
    if (part.kind === "sources") sources = part.files;
    for (const [position, row] of (part.rows ?? []).entries()) {
      const [tid, way, start, end, name, line, switches, routine, returns] = row;
      run.crossings.push({ tid, way, start, end, name, line, switches, routine, returns, packed: part.details, position });
    }
  }
  // They were written as they ended.
  for (const run of runs) run.crossings.sort((a, b) => a.start - b.start);
  return { runs, sources };
}

/** @type {{packed: string, batch: Promise<Details[]>} | undefined} */
let lastUnpacked;

/** @param {Crossing} crossing @returns {Promise<Details>} */
async function detailsOf({ packed, position }) {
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

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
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
