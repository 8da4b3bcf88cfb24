// The list of the crossings that pass the filter. Only the rows in view exist.

const ROW_HEIGHT = 24;

class List {
  /** @param {Crossing[]} crossings @param {boolean} showsThreads */
  constructor(crossings, showsThreads) {
    this.crossings = crossings;
    this.showsThreads = showsThreads;
    this.box = byId("list");
    byId("rows").style.height = `${crossings.length * ROW_HEIGHT}px`;
  }

  /** Where it is, or would be. @param {Crossing | undefined} crossing @returns {number} */
  rowOf(crossing) {
    return search(this.crossings.length, (row) => this.crossings[row].index < (crossing?.index ?? 0));
  }

  /** @param {Crossing | undefined} crossing @param {number} rows @returns {Crossing | undefined} */
  stepFrom(crossing, rows) {
    return this.crossings[Math.min(Math.max(this.rowOf(crossing) + rows, 0), this.crossings.length - 1)];
  }

  /** @param {MouseEvent} event @returns {Crossing | undefined} */
  crossingAt(event) {
    return this.crossings[Math.floor((event.clientY - byId("rows").getBoundingClientRect().top) / ROW_HEIGHT)];
  }

  /** @param {Crossing} crossing */
  reveal(crossing) {
    const [y, { scrollTop, clientHeight }] = [this.rowOf(crossing) * ROW_HEIGHT, this.box];
    if (y < scrollTop || y + ROW_HEIGHT > scrollTop + clientHeight) this.box.scrollTop = y - clientHeight / 2;
  }

  /** @param {Crossing | undefined} chosen */
  draw(chosen) {
    const first = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    const visible = this.crossings.slice(first, first + Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 1);
    const rows = visible.map((crossing, offset) => {
      const thread = this.showsThreads ? `${crossing.tid || "-"} ` : "";
      const row = make("div", crossing.isFatal ? "fatal" : "", shapeOf(crossing), thread + crossing.line);
      row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
      const position = { ariaPosInSet: String(first + offset + 1), ariaSetSize: String(this.crossings.length) };
      return Object.assign(row, { id: `row${crossing.index}`, role: "option", title: crossing.line, ariaSelected: String(crossing === chosen) }, position);
    });
    byId("rows").replaceChildren(...rows);
    if (chosen && visible.includes(chosen)) this.box.setAttribute("aria-activedescendant", `row${chosen.index}`);
    else this.box.removeAttribute("aria-activedescendant");
  }
}
