// The timeline: for each thread a ring-3 lane above a ring-0 lane, and a line that moves between them.

const COLOURS = ["#0b5cad", "#b3261e", "#1b7040"];

class Timeline {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    /** @type {Map<number, Crossing[]>} */
    this.threads = new Map();
    /** Every time at which something happened, in order. */
    this.times = new Float64Array();
    this.realTime = false;
    /** The part in view, on the axis that `place` gives. */
    this.view = { from: 0, to: 1 };
    /** @type {Set<Crossing>} */
    this.matching = new Set();
    /** @type {Crossing | undefined} */
    this.chosen = undefined;
  }

  get unit() {
    return parseFloat(getComputedStyle(document.documentElement).fontSize);
  }

  /** The widths and heights of things, in pixels. */
  get layout() {
    const unit = this.unit;
    const lane = unit * (this.threads.size > 2 ? 1.55 : 2.6);
    return { unit, lane, left: 8.5 * unit, top: 1.5 * unit, thread: 2 * lane + 0.35 * unit };
  }

  /** @param {Crossing[]} crossings */
  load(crossings) {
    const tids = [...new Set(crossings.map((crossing) => crossing.tid))].sort((a, b) => (a || Infinity) - (b || Infinity));
    this.threads = new Map(tids.map((tid) => [tid, []]));
    for (const crossing of crossings) this.threads.get(crossing.tid)?.push(crossing);
    this.times = Float64Array.from(new Set(crossings.flatMap(({ start, end, switches }) => [start, end, ...switches]))).sort();
    this.showAll();
  }

  /** @param {number} time @returns {number} */
  place(time) {
    return this.realTime ? time - this.times[0] : search(this.times.length, (index) => this.times[index] < time);
  }

  get length() {
    return Math.max(1, this.place(this.times[this.times.length - 1] ?? 0));
  }

  showAll() {
    this.view = { from: -0.02 * this.length, to: 1.02 * this.length };
  }

  /** @param {number} x @returns {number} */
  placeAt(x) {
    const { left } = this.layout;
    return this.view.from + ((x - left) / (this.canvas.clientWidth - left)) * (this.view.to - this.view.from);
  }

  /** @param {number} factor Above 1 zooms in. @param {number} [centre] */
  zoom(factor, centre = this.chosen ? this.place(this.chosen.start) : (this.view.from + this.view.to) / 2) {
    const width = this.view.to - this.view.from;
    const scale = Math.max(1 / factor, 4 / width);
    if (width * scale >= 1.04 * this.length) return this.showAll();
    this.view = { from: centre - (centre - this.view.from) * scale, to: centre + (this.view.to - centre) * scale };
  }

  /** @param {number} distance */
  pan(distance) {
    const width = this.view.to - this.view.from;
    const from = Math.min(Math.max(this.view.from + distance, -width / 2), this.length - width / 2);
    this.view = { from, to: from + width };
  }

  /** @param {Crossing} crossing */
  reveal(crossing) {
    const [at, { from, to }] = [this.place(crossing.start), this.view];
    if (at < from || at > to - 0.02 * (to - from)) this.pan(at - (from + to) / 2);
    const { top, thread } = this.layout;
    const [y, box] = [top + thread * [...this.threads.keys()].indexOf(crossing.tid), byId("lanes")];
    if (y < box.scrollTop || y + thread > box.scrollTop + box.clientHeight) box.scrollTop = y - top;
  }

  /** The matching crossing nearest to a point. @param {number} x @param {number} y @returns {Crossing | undefined} */
  crossingAt(x, y) {
    const { top, thread } = this.layout;
    const all = [...this.threads.values()][Math.floor((y + byId("lanes").scrollTop - top) / thread)] ?? [];
    const [crossings, at] = [all.filter((crossing) => this.matching.has(crossing)), this.placeAt(x)];
    const next = search(crossings.length, (index) => this.place(crossings[index].start) < at);
    const [before, after] = [crossings[next - 1], crossings[next]];
    if (!before || !after) return before ?? after;
    return at - this.place(before.end) < this.place(after.start) - at ? before : after;
  }

  draw() {
    const { unit, lane, left, top, thread } = this.layout;
    const box = byId("lanes");
    // The canvas is only as tall as what shows, however many threads there are.
    const whole = top + thread * Math.max(1, this.threads.size);
    const [width, height] = [box.clientWidth, Math.min(whole, 0.36 * innerHeight - 1)];
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { height: `${height}px`, position: "sticky", top: "0" });
    /** @type {HTMLElement} */ (this.canvas.parentElement).style.height = `${whole}px`;

    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    for (const [index, [tid, crossings]] of [...this.threads].entries()) {
      const y = top + thread * index - box.scrollTop;
      if (y + thread < 0 || y > height) continue;
      pen.font = `${0.85 * unit}px system-ui, sans-serif`;
      for (const [ring, colour] of ["#e6f0fb", "#fcefdc"].entries()) {
        pen.fillStyle = colour;
        pen.fillRect(0, y + ring * lane, width, lane);
        pen.fillStyle = "#566074";
        pen.fillText(currentRun().modes[ring], 5.4 * unit, y + (ring + 0.5) * lane);
      }
      pen.fillStyle = "#1b2230";
      pen.font = `bold ${0.9 * unit}px system-ui, sans-serif`;
      pen.fillText(tid ? `thread ${tid}` : "idle", 0.5 * unit, y + lane, 4.6 * unit);
      pen.save();
      pen.beginPath();
      pen.rect(left, 0, width, height);
      pen.clip();
      this.drawThread(pen, crossings, y, width);
      pen.restore();
    }
    this.drawAxis(pen, width);
  }

  /** @param {CanvasRenderingContext2D} pen @param {Crossing[]} crossings @param {number} y @param {number} width */
  drawThread(pen, crossings, y, width) {
    const { unit, lane, left } = this.layout;
    const scale = (width - left) / (this.view.to - this.view.from);
    const x = (/** @type {number} */ time) => Math.min(Math.max(left + (this.place(time) - this.view.from) * scale, -99), width + 99);
    const [ring3, ring0] = [y + 0.5 * lane, y + 1.3 * lane];
    const firstFrom = (/** @type {number} */ pixel) => search(crossings.length, (index) => x(crossings[index].start) < pixel);
    const bar = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ level, /** @type {number} */ thickness) =>
      pen.fillRect(from, level - thickness / 2, Math.max(1.5, to - from), thickness);

    /** @type {Crossing[]} */
    const marked = [];
    let index = Math.max(0, firstFrom(left) - 1);
    while (index < crossings.length && x(crossings[index].start) <= width) {
      const crossing = crossings[index];
      const [start, end] = [x(crossing.start), x(crossing.end)];
      // Of the crossings that share a pixel, one stands for all: a matching one, and of the rarest way.
      const next = Math.max(index + 1, firstFrom(Math.max(start + 2, left)));
      let best = crossing;
      for (let other = index + 1; other < next; other++) {
        const candidate = crossings[other];
        if ((!this.matching.has(best) || (candidate.way > 0 && !candidate.routine)) && this.matching.has(candidate)) best = candidate;
      }
      const last = crossings[next - 1];
      pen.fillStyle = "#3b4558";
      if (last.returns) bar(x(last.end), x((crossings[next] ?? last).start), ring3, 0.3 * unit);
      pen.fillStyle = this.matching.has(best) ? COLOURS[best.way] : "#b9c0cd";
      // A thick bar while the thread has the CPU, and a thin one while it waits.
      const edges = [last.start, ...last.switches, last.end].map(x);
      edges.slice(1).forEach((to, part) => bar(edges[part], to, ring0, part % 2 ? 1 : 0.3 * unit));
      if (crossing.tid) pen.fillRect(start - 0.5, ring3, 1.5, ring0 - ring3);
      if (crossing.returns) pen.fillRect(end - 0.5, ring3, 1, ring0 - ring3);
      if (this.matching.has(best)) marked.push(best);
      index = next;
    }

    if (this.chosen?.tid === crossings[0].tid) {
      const [start, end] = [x(this.chosen.start) - 0.6 * unit, x(this.chosen.end) + 0.6 * unit];
      pen.fillStyle = "#ffd90055";
      pen.fillRect(start, y + 1, end - start, 2 * lane - 2);
      pen.strokeStyle = "#1b2230";
      pen.strokeRect(start, y + 1, end - start, 2 * lane - 2);
    }
    let [shapesEnd, namesEnd] = [-Infinity, -Infinity];
    pen.font = `${0.8 * unit}px system-ui, sans-serif`;
    for (const crossing of marked) {
      const at = x(crossing.start);
      pen.fillStyle = COLOURS[crossing.way];
      if (at > shapesEnd || (crossing.way > 0 && !crossing.routine)) {
        drawShape(pen, crossing.way, at, crossing.tid ? ring3 : ring0, 0.42 * unit);
        shapesEnd = at + 0.8 * unit;
      }
      if (at > namesEnd) {
        pen.fillText(crossing.name, at, ring0 + 0.68 * unit);
        namesEnd = at + pen.measureText(crossing.name).width + 0.4 * unit;
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width */
  drawAxis(pen, width) {
    const { unit, left, top } = this.layout;
    pen.fillStyle = "#fff";
    pen.fillRect(0, 0, width, top);
    pen.fillStyle = "#566074";
    pen.font = `${0.8 * unit}px system-ui, sans-serif`;
    pen.fillText(this.realTime ? "time" : "time, not to scale", 0.5 * unit, top / 2);
    for (let x = left + unit; x < width - 6 * unit; x += 11 * unit) {
      const place = this.placeAt(x);
      const nanos = this.realTime ? place : this.times[Math.round(place)] - this.times[0];
      if (!(nanos >= 0)) continue;
      pen.fillRect(x, top / 4, 1, 0.75 * top);
      pen.fillText(`${(nanos / 1e6).toFixed(3)} ms`, x + 4, top / 2);
    }
  }
}

/**
 * The three ways in differ in shape, and not only in colour.
 * @param {CanvasRenderingContext2D} pen @param {number} way @param {number} x @param {number} y @param {number} size
 */
function drawShape(pen, way, x, y, size) {
  const corners = [[], [[0, -1.2], [1.15, 0.9], [-1.15, 0.9]], [[0, -1.3], [1.1, 0], [0, 1.3], [-1.1, 0]]][way];
  pen.beginPath();
  if (way === 0) pen.arc(x, y, size, 0, 2 * Math.PI);
  for (const [dx, dy] of corners) pen.lineTo(x + dx * size, y + dy * size);
  pen.fill();
}
