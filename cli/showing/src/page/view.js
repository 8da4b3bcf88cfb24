// Which part of a run is in view. A "place" is a point on the axis: a time, or the number of an event.

class View {
  /** @param {Crossing[]} crossings @param {boolean} isRealTime */
  constructor(crossings, isRealTime) {
    const times = [];
    for (const { start, end, waits } of crossings) {
      times.push(start, end);
      for (const [from, until, , wake] of waits) times.push(from, until ?? from, wake?.[0] ?? from);
    }
    /** Every time at which something happened, in order. */
    this.times = Float64Array.from(times).sort().filter((time, index, all) => time !== all[index - 1]);
    this.isRealTime = isRealTime;
    const length = Math.max(1, this.place(this.times[this.times.length - 1] ?? 0) || 0);
    this.first = -0.02 * length;
    this.last = 1.02 * length;
    /** @type {number} */
    this.from = this.first;
    /** @type {number} */
    this.width = this.last - this.first;
  }

  /** @param {number} time @returns {number} */
  place(time) {
    return this.isRealTime ? time - this.times[0] : search(this.times.length, (index) => this.times[index] < time);
  }

  /** Since the run's start. @param {number} place @returns {number} */
  timeAt(place) {
    return this.isRealTime ? place : this.times[Math.round(place)] - this.times[0];
  }

  /** The view never leaves the run, so it is never blank. @param {number} from @param {number} width */
  show(from, width) {
    this.width = Math.min(width, this.last - this.first);
    this.from = Math.min(Math.max(from, this.first), this.last - this.width);
  }

  /** @param {number} place @returns {boolean} */
  has(place) {
    return place >= this.from && place <= this.from + 0.98 * this.width;
  }

  /** @param {number} factor Above 1 zooms in. @param {number} centre This stays where it is, if it is in view. */
  zoom(factor, centre) {
    const fixed = this.has(centre) ? centre : this.from + this.width / 2;
    const width = Math.max(this.width / factor, this.isRealTime ? 1000 : 6);
    this.show(fixed - ((fixed - this.from) * width) / this.width, width);
  }

  /** @param {number} distance */
  pan(distance) {
    this.show(this.from + distance, this.width);
  }

  /** @param {number} place */
  reveal(place) {
    if (!this.has(place)) this.show(place - this.width / 2, this.width);
  }
}
