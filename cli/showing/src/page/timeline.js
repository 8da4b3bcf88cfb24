// The timeline: for each thread a lane of user mode above one of kernel mode, and a line that moves between them.

/** Crossings that start within so many pixels are drawn as one. */
const GRAIN = 2;

class Timeline {
  /** @param {Run} run @param {boolean} isRealTime */
  constructor(run, isRealTime) {
    this.run = run;
    this.view = new View(run.crossings, isRealTime);
    const tids = [...new Set(run.crossings.map((crossing) => crossing.tid))].sort((a, b) => (a || Infinity) - (b || Infinity));
    /** @type {Map<number, Crossing[]>} */
    this.threads = new Map(tids.map((tid) => [tid, []]));
    for (const crossing of run.crossings) this.threads.get(crossing.tid)?.push(crossing);
    /** By a crossing's index: whether it passes the filter. */
    this.matches = new Uint8Array(run.crossings.length);
    /** @type {Crossing | undefined} */
    this.chosen = undefined;
    this.canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("timeline"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(document.documentElement);
    this.layout = this.measure();
  }

  /** The widths and heights of things, in pixels. */
  measure() {
    const [unit, width] = [parseFloat(this.style.fontSize), byId("lanes").clientWidth];
    const lane = unit * (this.threads.size > 2 ? 1.6 : 2.2);
    return { unit, width, lane, left: (width < 600 ? 5 : 8.2) * unit, top: 1.4 * unit, thread: 2 * lane + 0.3 * unit };
  }

  /** @param {number} time @returns {number} */
  x(time) {
    const { left, width } = this.layout;
    return Math.min(Math.max(left + ((this.view.place(time) - this.view.from) * (width - left)) / this.view.width, -99), width + 99);
  }

  /** The top of a thread's lanes. @param {number} tid @returns {number} */
  y(tid) {
    return this.layout.top + this.layout.thread * [...this.threads.keys()].indexOf(tid) - byId("lanes").scrollTop;
  }

  /** @param {number} x @returns {number} */
  placeAt(x) {
    const { left, width } = this.layout;
    return this.view.from + ((x - left) / (width - left)) * this.view.width;
  }

  /** @param {Crossing} crossing */
  reveal(crossing) {
    this.view.reveal(this.view.place(crossing.start));
    this.draw();
    const [y, box] = [this.y(crossing.tid), byId("lanes")];
    if (y < this.layout.top || y + this.layout.thread > box.clientHeight + 1) box.scrollTop += y - this.layout.top;
  }

  /** The matching crossing nearest to a point. @param {number} x @param {number} y @returns {Crossing | undefined} */
  crossingAt(x, y) {
    const { top, thread } = this.layout;
    const all = [...this.threads.values()][Math.floor((y + byId("lanes").scrollTop - top) / thread)] ?? [];
    const [crossings, at] = [all.filter((crossing) => this.matches[crossing.index]), this.placeAt(x)];
    const next = search(crossings.length, (index) => this.view.place(crossings[index].start) < at);
    const [before, after] = [crossings[next - 1], crossings[next]];
    if (!before || !after) return before ?? after;
    return at - this.view.place(before.end) < this.view.place(after.start) - at ? before : after;
  }

  /** @param {string} name One of page.css's. */
  useColour(name) {
    this.pen.fillStyle = this.pen.strokeStyle = this.style.getPropertyValue(`--${name}`);
  }

  /** @param {Crossing} crossing */
  useColourOf({ index, isFatal, way }) {
    this.useColour(this.matches[index] ? `way${isFatal ? 1 : way}` : "faded");
  }

  draw() {
    const [box, pen] = [byId("lanes"), this.pen];
    // The canvas is only as tall as what shows, however many threads there are.
    const { top, thread } = this.measure();
    /** @type {HTMLElement} */ (this.canvas.parentElement).style.height = `${top + thread * Math.max(1, this.threads.size)}px`;
    this.layout = this.measure();
    const [{ unit, lane, left, width }, height] = [this.layout, box.clientHeight];
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    for (const [index, [tid, crossings]] of [...this.threads].entries()) {
      const y = top + thread * index - box.scrollTop;
      if (y + thread < 0 || y > height) continue;
      pen.font = `${0.85 * unit}px system-ui, sans-serif`;
      for (const [row, colour] of ["user", "kernel"].entries()) {
        this.useColour(colour);
        pen.fillRect(0, y + row * lane, width, lane);
        this.useColour("dim");
        pen.fillText(this.run.modes[row], left - 2.8 * unit, y + (row + 0.5) * lane);
      }
      this.useColour("ink");
      pen.font = `bold ${0.88 * unit}px system-ui, sans-serif`;
      pen.fillText(tid ? `${width < 600 ? "" : "thread "}${tid}` : "idle", 0.4 * unit, y + lane, left - 3.4 * unit);
      pen.save();
      pen.beginPath();
      pen.rect(left, 0, width, height);
      pen.clip();
      this.drawMarks(this.drawThread(crossings, y), y);
      pen.restore();
    }
    this.drawGap(height);
    this.drawChosen();
    this.drawAxis();
  }

  /** Returns the crossings that stand out enough to be marked. @param {Crossing[]} crossings @param {number} y @returns {Crossing[]} */
  drawThread(crossings, y) {
    const [{ unit, lane, left, width }, gap] = [this.layout, this.run.gap];
    const firstFrom = (/** @type {number} */ pixel) => search(crossings.length, (index) => this.x(crossings[index].start) < pixel);
    const marked = [];
    let index = Math.max(0, firstFrom(left) - 1);
    while (index < crossings.length && this.x(crossings[index].start) <= width) {
      const start = this.x(crossings[index].start);
      const next = Math.max(index + 1, firstFrom(Math.max(start + GRAIN, left)));
      // Of those that share a pixel, one stands for all. But the last may go on far beyond it, and is itself.
      let [best, last] = [crossings[index], crossings[next - 1]];
      for (let other = index + 1; other < next; other++) {
        if (this.rank(crossings[other]) > this.rank(best)) best = crossings[other];
      }
      const isLong = this.x(last.end) - this.x(last.start) > GRAIN;
      const drawn = best !== last && isLong ? [best, last] : [best];
      drawn.forEach((crossing) => this.drawCrossing(crossing, y));
      marked.push(...drawn.filter((crossing) => this.matches[crossing.index] || (crossing === last && isLong && !last.isListed)));

      const following = crossings[next];
      const isKnown = following && !(gap && following.start > gap.from && last.end < gap.to);
      this.useColour("ink");
      if (last.returns && isKnown) this.bar(this.x(last.end), this.x(following.start), y + 0.5 * lane, 0.3 * unit);
      index = next;
    }
    return marked;
  }

  /** How much a reader would miss it. @param {Crossing} crossing @returns {number} */
  rank({ index, isFatal, isRoutine, way }) {
    if (!this.matches[index]) return 0;
    return isFatal ? 4 : isRoutine ? 1 : way > 0 ? 3 : 2;
  }

  /** @param {number} from @param {number} to @param {number} level @param {number} thickness */
  bar(from, to, level, thickness) {
    this.pen.fillRect(from, level - thickness / 2, Math.max(1.5, to - from), thickness);
  }

  /** @param {Crossing} crossing @param {number} y */
  drawCrossing(crossing, y) {
    const { unit, lane, width } = this.layout;
    const [upper, lower, start, end] = [y + 0.5 * lane, y + 1.25 * lane, this.x(crossing.start), this.x(crossing.end)];
    this.useColourOf(crossing);
    let at = start;
    for (const [from, until, isBlocked, wake] of end - start > GRAIN ? crossing.waits : []) {
      const [away, back] = [this.x(from), this.x(until ?? crossing.end)];
      const woken = isBlocked ? this.x(wake?.[0] ?? until ?? crossing.end) : away;
      this.bar(at, away, lower, 0.3 * unit);
      if (isBlocked) this.bar(away, woken, lower, 1);
      for (let dot = Math.max(woken, 0); dot < Math.min(back, width); dot += 5) this.bar(dot, dot + 2, lower, 2);
      at = back;
    }
    this.bar(at, end, lower, 0.3 * unit);
    if (crossing.tid) this.pen.fillRect(start - 0.5, upper, 1.5, lower - upper);
    if (crossing.returns) this.pen.fillRect(end - 0.5, upper, 1, lower - upper);
  }

  /** Shapes and names, where there is room. The longest get theirs first. @param {Crossing[]} marked @param {number} y */
  drawMarks(marked, y) {
    const [{ unit, lane, left }, pen] = [this.layout, this.pen];
    /** @type {[number, number][][]} */
    const [shapes, names] = [[], []];
    const claim = (/** @type {[number, number][]} */ taken, /** @type {number} */ from, /** @type {number} */ to) =>
      taken.every(([start, end]) => to <= start || from >= end) && taken.push([from, to]) > 0;
    // What a thread ended in matters most.
    const weight = (/** @type {Crossing} */ crossing) =>
      crossing.isFatal || (crossing.tid && !crossing.returns && crossing.waits.length > 0) ? 1e6 : Math.floor((this.x(crossing.end) - this.x(crossing.start)) / (2 * unit)) * 10 + this.rank(crossing);
    pen.font = `${0.85 * unit}px system-ui, sans-serif`;
    for (const { crossing } of marked.map((crossing) => ({ crossing, weight: weight(crossing) })).sort((a, b) => b.weight - a.weight)) {
      const at = this.x(crossing.start);
      if (this.x(crossing.end) < left) continue;
      this.useColourOf(crossing);
      if (claim(shapes, at - 0.4 * unit, at + 0.4 * unit)) drawShape(pen, crossing, at, y + (crossing.tid ? 0.5 : 1.25) * lane, 0.42 * unit);
      const isBlocked = crossing.waits.some(([, , isBlocked]) => isBlocked);
      const name = isBlocked ? `${crossing.name}, ${duration(crossing.end - crossing.start)}` : crossing.name;
      const length = pen.measureText(name).width + 0.4 * unit;
      const from = Math.min(Math.max(at, left), this.layout.width - length);
      if (!this.matches[crossing.index]) this.useColour("dim");
      if (claim(names, from, from + length)) pen.fillText(name, from, y + 1.25 * lane + 0.7 * unit);
    }
  }

  /** A frame around it, and a line from whoever woke it. */
  drawChosen() {
    const [{ unit, lane, left }, pen, chosen] = [this.layout, this.pen, this.chosen];
    if (!chosen || this.x(chosen.end) < left) return;
    const [start, end, y] = [Math.max(left, this.x(chosen.start) - 0.6 * unit), this.x(chosen.end) + 0.6 * unit, this.y(chosen.tid)];
    pen.fillStyle = "#ffd90030";
    pen.fillRect(start, y + 1, end - start, 2 * lane - 2);
    this.useColour("ink");
    pen.strokeRect(start, y + 1, end - start, 2 * lane - 2);
    pen.setLineDash([4, 3]);
    for (const [, , , wake] of chosen.waits.slice(0, 100)) {
      if (!wake || !this.threads.has(wake[1]) || this.x(wake[0]) < left) continue;
      pen.beginPath();
      pen.moveTo(this.x(wake[0]), this.y(wake[1]) + 1.25 * lane);
      pen.lineTo(this.x(wake[0]), y + 1.25 * lane);
      pen.stroke();
    }
  }

  /** @param {number} height */
  drawGap(height) {
    const { gap } = this.run;
    if (!gap || this.x(gap.to) < this.layout.left) return;
    const from = Math.max(this.layout.left, this.x(gap.from));
    this.useColour("faded");
    this.pen.fillRect(from, 0, Math.max(3, this.x(gap.to) - from), height);
  }

  drawAxis() {
    const [{ unit, left, top, width }, pen] = [this.layout, this.pen];
    this.useColour("paper");
    pen.fillRect(0, 0, width, top);
    this.useColour("dim");
    pen.font = `${0.85 * unit}px system-ui, sans-serif`;
    pen.fillText(this.view.isRealTime ? "time" : "not to scale", 0.4 * unit, top / 2);
    for (let x = left + 2 * unit; x < width - 6 * unit; x += 11 * unit) {
      const nanos = this.view.timeAt(this.placeAt(x));
      if (!(nanos >= 0)) continue;
      pen.fillRect(x, top / 4, 1, 0.75 * top);
      pen.fillText(`${(nanos / 1e6).toFixed(3)} ms`, x + 4, top / 2);
    }
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Crossing} crossing @param {number} x @param {number} y @param {number} size */
function drawShape(pen, { way, isFatal }, x, y, size) {
  const cross = [[0, -0.6], [1, -1.6], [1.6, -1], [0.6, 0], [1.6, 1], [1, 1.6], [0, 0.6], [-1, 1.6], [-1.6, 1], [-0.6, 0], [-1.6, -1], [-1, -1.6]];
  const corners = isFatal ? cross : [[], [[0, -1.2], [1.15, 0.9], [-1.15, 0.9]], [[0, -1.3], [1.1, 0], [0, 1.3], [-1.1, 0]]][way];
  pen.beginPath();
  if (corners.length === 0) pen.arc(x, y, size, 0, 2 * Math.PI);
  for (const [dx, dy] of corners) pen.lineTo(x + dx * size, y + dy * size);
  pen.fill();
}
