// The panel about the chosen crossing.

/** @param {Crossing} crossing @param {Details} details @param {Record<string, string>} sources */
function showDetails(crossing, details, sources) {
  byId("headline").replaceChildren(make("span", `way${crossing.way}`, `${SHAPES[crossing.way]} `), crossing.line);
  showSteps(details.steps, sources);
  showRegisters(details);
  byId("stacks").replaceChildren(...details.stacks.map(([className, text]) => make("div", className, text)));
  showRegions(details);
}

/** @param {Details["steps"]} steps @param {Record<string, string>} sources */
function showSteps(steps, sources) {
  const items = steps.map(([actor, text, span]) => {
    // The backticks stay, since some may be the program's own.
    const words = text.split(/(`[^`]*`)/).map((part, index) => (index % 2 ? make("code", "", part) : part));
    const item = make("li", "", make("b", "", actor), make("span", "", ...words));
    item.dataset.actor = actor;
    if (span) {
      item.tabIndex = 0;
      item.title = `Show ${span[0]}`;
      item.onclick = item.onfocus = () => {
        items.forEach((other) => other.classList.toggle("shown", other === item));
        showSource(span, sources);
      };
    }
    return item;
  });
  byId("steps").replaceChildren(...items);
  // The handler says most about a crossing, so its source shows first.
  const handler = steps.findIndex(([, text, span]) => span && !span[0].endsWith(".s") && !text.includes("the table's size"));
  (items[handler] ?? items.findLast((item) => item.onclick))?.click();
}

/** @param {[string, number, number]} span @param {Record<string, string>} sources */
function showSource([file, from, to], sources) {
  const lines = sources[file].split("\n").map((text, index) => make("div", index >= from && index < to ? "ran" : "", `${String(index + 1).padStart(3)}  ${text}`));
  byId("sourceName").textContent = `${file}:${from + 1} (choose a step of the kernel's for its source)`;
  byId("source").replaceChildren(...lines);
  byId("source").scrollTop = lines[Math.max(0, from - 2)].offsetTop;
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
