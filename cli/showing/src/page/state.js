// What the reader is looking at. It is kept in the address, so a reload, Back and a pasted link come to the same place.

const KINDS = ["calls", "exceptions", "interrupts", "routine"];

/**
 * @typedef {object} State
 * @property {Lesson} lesson
 * @property {number} run An index in the lesson's runs.
 * @property {number} at The chosen crossing's index, or -1 for the one that the run is about.
 * @property {string} filter
 * @property {string[]} hidden Some of KINDS.
 * @property {boolean} isRealTime
 */

/** @param {Lesson} lesson @param {number} run @returns {State} */
function freshState(lesson, run) {
  return { lesson, run, at: -1, filter: "", hidden: [], isRealTime: false };
}

/** @returns {State} */
function readAddress() {
  const words = new URLSearchParams(location.hash.slice(1));
  const lesson = lessons.find(({ name }) => name === words.get("lesson")) ?? lessons[0];
  const [run, at] = ["run", "at"].map((name) => Number(words.get(name)) - 1);
  const hidden = (words.get("hide") ?? "").split(" ").filter((kind) => KINDS.includes(kind));
  return { lesson, run: lesson.runs[run] ? run : 0, at, filter: words.get("filter") ?? "", hidden, isRealTime: words.has("real") };
}

/** @param {State} state @returns {string} */
function addressOf({ lesson, run, at, filter, hidden, isRealTime }) {
  const all = { lesson: lesson.name, run: run > 0 && run + 1, at: at + 1, filter, hide: hidden.join(" "), real: isRealTime && "time" };
  return `#${new URLSearchParams(Object.entries(all).filter(([, value]) => value).map(([name, value]) => [name, String(value)]))}`;
}

/** @param {State} state @returns {(crossing: Crossing) => boolean} */
function filterOf({ filter, hidden }) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const hides = KINDS.map((kind) => hidden.includes(kind));
  return (crossing) => crossing.isListed && !hides[crossing.way] && !(hides[3] && crossing.isRoutine) && words.every((word) => crossing.words.includes(word));
}

/** @param {State} state @param {Crossing[]} shown @returns {Crossing | undefined} */
function chosenBy({ lesson, run, at }, shown) {
  const { focus } = lesson.runs[run];
  return (
    shown.find((crossing) => crossing.index === at) ??
    shown.find(({ tid, start }) => tid === focus?.tid && start === focus.start) ??
    shown.find((crossing) => !crossing.isRoutine) ??
    shown[0]
  );
}
