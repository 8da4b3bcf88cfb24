// The panels about the chosen crossing.

/** @param {Crossing} crossing @param {Details | undefined} details @param {number} origin When the run began. */
function showDetails(crossing, details, origin) {
  byId("headline").replaceChildren(shapeOf(crossing), crossing.line);
  byId("timing").textContent = timingOf(crossing, origin);
  byId("told").hidden = byId("side").hidden = !details;
  byId("leftOut").hidden = Boolean(details);
  byId("story").scrollTop = 0;
  if (!details) return;
  showSteps(details.steps, crossing.isFatal);
  showRegisters(details);
  byId("stacks").replaceChildren(...details.stacks.map(([className, text]) => make("div", className, text)));
  showRegions(details);
}

/** @param {Crossing} crossing @param {number} origin @returns {string} */
function timingOf({ tid, start, end, waits, returns, isFatal }, origin) {
  const parts = [`${tid ? `Thread ${tid}` : "While idle"}, at ${((start - origin) / 1e6).toFixed(3)} ms${tid ? `, for ${duration(end - start)}` : ""}.`];
  const blocked = waits.filter(([, , isBlocked]) => isBlocked);
  const total = blocked.reduce((sum, [from, until, , wake]) => sum + (wake?.[0] ?? until ?? end) - from, 0);
  const waker = blocked[blocked.length - 1]?.[3]?.[2];
  const times = blocked.length > 1 ? ` ${blocked.length} times,` : "";
  if (blocked.length > 0) parts.push(`Blocked${times} for ${duration(total)}${waker && returns ? `, until ${waker} woke it` : ""}.`);
  if (tid && !returns) parts.push(isFatal ? "A signal kills it here." : "It never returns.");
  return parts.join(" ");
}

/** Backticks mark code. They stay, since some may be the program's own. @param {string} text @returns {(Node | string)[]} */
function withCode(text) {
  return text.split(/(`[^`]*`)/).map((part, index) => (index % 2 ? make("code", "", part) : part));
}

/** @param {Details["steps"]} steps @param {boolean} isFatal */
function showSteps(steps, isFatal) {
  const spans = steps.map(([, , , span]) => (span && sources[span[0]] ? span : undefined));
  const items = steps.map(([actor, name, text], index) => make(spans[index] ? "button" : "div", `actor${actor}`, make("b", "", name), make("span", "", ...withCode(text))));
  const pick = (/** @type {number} */ picked) => {
    items.forEach((item, index) => spans[index] && (item.ariaPressed = String(index === picked)));
    showSource(spans[picked]);
  };
  for (const [index, item] of items.entries()) {
    if (!spans[index]) continue;
    item.onclick = () => {
      pick(index);
      // On a narrow screen the source is further down.
      byId("side").scrollIntoView({ block: "nearest" });
    };
  }
  byId("steps").replaceChildren(...items.map((item) => make("li", "", item)));

  const own = steps[0][0] === 0 ? spans[0] : undefined;
  byId("ownLine").hidden = !own;
  if (own) byId("ownLine").textContent = `${own[0]}:${own[1] + 1}\n${sources[own[0]]?.split("\n")[own[1]]?.trim() ?? ""}`;
  // The handler says most about a crossing, so its source shows first. About a crash, the program's does.
  const handler = steps.findIndex(([actor, , text, span]) => actor === 2 && span && !span[0].endsWith(".s") && !text.includes("the table's size"));
  pick(isFatal && own ? 0 : handler >= 0 ? handler : spans.findLastIndex(Boolean));
}

/** @param {Span | undefined} span */
function showSource(span) {
  byId("side").hidden = !span;
  if (!span) return;
  const [file, from, to] = span;
  const numbered = (/** @type {string} */ text, /** @type {number} */ index) => make("div", index >= from && index < to ? "ran" : "", `${String(index + 1).padStart(3)}  ${text}`);
  const lines = (sources[file] ?? "").split(/\r?\n/).map(numbered);
  byId("sourceName").textContent = `${file}:${from + 1}`;
  byId("source").replaceChildren(...lines);
  byId("source").scrollTop = lines[Math.max(0, from - 3)]?.offsetTop ?? 0;
}

/** @param {string} className @param {string} tag @param {string[]} cells @returns {HTMLElement} */
function tableRow(className, tag, ...cells) {
  return make("tr", className, ...cells.map((cell) => make(tag, "", cell)));
}

/** @param {Details} details */
function showRegisters(details) {
  const [before, after] = [details.before.split(" "), details.after?.split(" ")];
  const rows = details.names.split(" ").map((name, index) => tableRow(after && after[index] !== before[index] ? "changed" : "", "td", name, before[index], after?.[index] ?? "–"));
  byId("registers").replaceChildren(tableRow("", "th", "hex", "going in", "coming out"), ...rows);
}

/** @param {Details} details */
function showRegions({ regions, upperHalf, pointer: [what, hex] }) {
  const address = BigInt(`0x${hex}`);
  const mark = ` ◀ ${what}, ${hex}`;
  const outside = () => tableRow("marked", "td", "not mapped", "", mark);
  const rows = [];
  const isKernels = address >= BigInt(`0x${upperHalf}`);
  let isPlaced = isKernels;
  for (const region of regions) {
    if (!region) {
      rows.push(tableRow("", "td", "⋮", "", ""));
      continue;
    }
    const [start, end, rights, label] = region;
    const isHere = !isPlaced && address < BigInt(`0x${end}`);
    const isInside = isHere && address >= BigInt(`0x${start}`);
    if (isHere && !isInside) rows.push(outside());
    rows.push(tableRow(isInside ? "marked" : "", "td", `${start}-${end}`, rights, label + (isInside ? mark : "")));
    isPlaced ||= isHere;
  }
  if (!isPlaced) rows.push(outside());
  rows.push(tableRow(isKernels ? "marked" : "kernel", "td", `${upperHalf} and up`, "", `the kernel${isKernels ? mark : ""}`));
  byId("regions").replaceChildren(...rows.reverse());
}
