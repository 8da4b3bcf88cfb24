// The text above the timeline: a whole lesson, or what one program printed and how it went wrong.

/** @param {Lesson} lesson @param {(run: number) => void} openRun */
function showLesson(lesson, openRun) {
  const number = lessons.indexOf(lesson) + 1;
  const heading = lesson.name ? [make("h2", "", `${number}. ${lesson.title}`)] : [];
  byId("text").replaceChildren(...heading, ...lesson.paragraphs.flatMap((paragraph) => elementsOf(paragraph, openRun)));
  document.title = `${lesson.title} · ringside`;
  byId("lesson").value = lesson.name;
  byId("previous").disabled = number === 1;
  byId("next").disabled = number === lessons.length;
  byId("run").replaceChildren(...lesson.runs.map((run, index) => new Option(run.title, String(index))));
  byId("run").hidden = lesson.runs.length < 2;
  byId("explorer").hidden = lesson.runs.length === 0;
}

/** @param {Paragraph} paragraph @param {(run: number) => void} openRun @returns {HTMLElement[]} */
function elementsOf({ form, text, run }, openRun) {
  if (form === "prose") return [make("p", "", ...withCode(text))];
  // It may have to be scrolled, so a keyboard must be able to reach it.
  const block = Object.assign(make("pre", form, text.trimEnd()), { tabIndex: 0 });
  if (form === "output") return [make("details", "", make("summary", "", "What it printed"), block)];
  if (run === undefined) return [block];
  return [block, Object.assign(make("button", "", "Explore this run ↓"), { onclick: () => openRun(run) })];
}
