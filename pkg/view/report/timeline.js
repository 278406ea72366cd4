// Draws a container's lanes on a canvas, and zooms from the whole range down to single periods.

const LEFT = 40, RIGHT = 8, HEADING = 26, AXIS = 22, MAP = 26, MARKS = 16;
const SHORTEST_VIEW = 200;
const GRID_STEPS = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 9e5, 18e5, 36e5, 72e5, 216e5, 432e5, 864e5];

class Timeline {
  constructor(canvas, tip, data) {
    Object.assign(this, { canvas, tip, data, pen: canvas.getContext("2d") });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.move(event.deltaX / this.width);
      this.zoom(Math.exp(Math.max(-150, Math.min(150, event.deltaY * (event.deltaMode ? 30 : 1))) / 300), this.timeAt(event.offsetX));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.grip = { x: event.offsetX, onMap: event.offsetY > canvas.clientHeight - MAP };
      this.drag(event);
    });
    canvas.addEventListener("pointermove", (event) => (this.grip ? this.drag(event) : this.point(event)));
    canvas.addEventListener("lostpointercapture", () => (this.grip = null));
    canvas.addEventListener("pointerleave", () => (tip.hidden = true));
    canvas.addEventListener("dblclick", () => this.showWhole());
    canvas.addEventListener("keydown", (event) => {
      const zoom = { "+": 0.5, "=": 0.5, "-": 2 }[event.key], move = { ArrowLeft: -0.25, ArrowRight: 0.25 }[event.key];
      if (zoom) this.zoom(zoom, (this.from + this.to) / 2);
      if (move) this.move(move);
    });
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  load(container, series) {
    Object.assign(this, { container, series });
    // The usual graph has a point a minute. A short recording gets a few all the same.
    const length = container.to - container.from;
    this.meanStep = length >= 180000 ? 60000 : length >= 45000 ? 15000 : Math.max(length, 1);
    this.showWhole();
  }

  showWhole() {
    this.show(this.container.from, this.container.to);
  }

  showLongestStall() {
    const { starts, ends, count } = this.series.cpu.count ? this.series.cpu : this.series.memory;
    let best = { start: this.container.from, end: this.container.from };
    for (let i = 0, start; i < count; i++) {
      if (i === 0 || starts[i] > ends[i - 1]) start = starts[i];
      if (ends[i] - start > best.end - best.start) best = { start, end: ends[i] };
    }
    this.show(best.start - 1200, best.end + 1200);
  }

  show(from, to) {
    const all = this.container;
    const length = Math.max(SHORTEST_VIEW, Math.min(to - from, all.to - all.from));
    this.from = Math.max(all.from, Math.min(from, all.to - length));
    this.to = this.from + length;
    this.tip.hidden = true;
    this.draw();
  }

  zoom(factor, around) {
    factor = Math.max(factor, SHORTEST_VIEW / (this.to - this.from));
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  move(share) {
    const by = share * (this.to - this.from);
    this.show(this.from + by, this.to + by);
  }

  drag(event) {
    if (this.grip.onMap) {
      const at = this.container.from + ((event.offsetX - LEFT) / this.width) * (this.container.to - this.container.from);
      this.move((at - (this.from + this.to) / 2) / (this.to - this.from));
    } else {
      this.move((this.grip.x - event.offsetX) / this.width);
      this.grip.x = event.offsetX;
    }
  }

  timeAt(x) {
    return this.from + ((x - LEFT) / this.width) * (this.to - this.from);
  }

  xOf(time) {
    return LEFT + ((time - this.from) / (this.to - this.from)) * this.width;
  }

  // bins keeps bars over a second long until there is room to show each stall where it fell.
  get bins() {
    const length = this.to - this.from;
    return length / this.width < 25 ? this.width : Math.max(1, Math.min(Math.floor(this.width / 4), Math.floor(length / 1000)));
  }

  lanes() {
    const mean = `mean use of the limit, over ${duration(this.meanStep).replace(".0 ", " ")}: the usual graph`;
    const lanes = [{ title: "CPU", height: 170, draw: this.drawCPU, legend: [["cpu", "stalled"], ["quota", this.bins === this.width ? "quota used in the period" : "quota used in the busiest period"], ["mean", mean]] }];
    if (this.series.memory.count) lanes.push({ title: "Memory", height: 60, draw: this.drawMemory, legend: [["memory", "stalled"]] });
    if (this.series.pressure.count) lanes.push({ title: "Pressure (PSI)", height: 60, draw: this.drawPressure, legend: [["cpu", "CPU"], ["memory", "memory"], ["io", "I/O"]] });
    return lanes;
  }

  draw() {
    if (!this.series) return;
    const { canvas, pen } = this, style = getComputedStyle(canvas);
    this.colour = (name) => style.getPropertyValue("--" + name);
    this.width = Math.max(50, Math.floor(canvas.clientWidth - LEFT - RIGHT));
    const lanes = this.lanes(), marks = this.series.marks.length ? MARKS : 0;
    const bottom = marks + lanes.reduce((sum, lane) => sum + HEADING + lane.height + 6, -6), height = bottom + AXIS + 8 + MAP;
    canvas.style.height = height + "px";
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.dataset.shown = Math.round(this.to - this.from);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";

    let top = 0;
    for (const lane of lanes) {
      this.drawHeading(lane, top);
      lane.top = top + HEADING + (top ? 0 : marks);
      pen.save();
      pen.beginPath();
      pen.rect(LEFT, lane.top - 1, this.width, lane.height + 2);
      pen.clip();
      lane.draw.call(this, lane);
      pen.restore();
      this.drawScale(lane);
      top = lane.top + lane.height + 6;
    }
    this.drawAxis(bottom);
    this.drawMarks(lanes);
    this.drawMap(height - MAP);
  }

  text(words, x, y, colour = "muted", align = "left") {
    Object.assign(this.pen, { fillStyle: this.colour(colour), textAlign: align });
    this.pen.fillText(words, x, y);
    return this.pen.measureText(words).width;
  }

  box(colour, x, y, width, height) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillRect(x, y, width, height);
  }

  drawHeading(lane, top) {
    let x = LEFT + this.text(lane.title, LEFT, top + 12, "text") + 16;
    for (const [colour, words] of lane.legend) {
      this.box(colour, x, top + 7, 10, 10);
      x += this.text(words, x + 15, top + 12) + 30;
    }
  }

  drawScale(lane) {
    for (const share of lane.height > 100 ? [0, 0.5, 1] : [0, 1]) {
      const y = Math.round(lane.top + (1 - share) * lane.height);
      this.box("line", LEFT, y, this.width, share === 0.5 ? 0.5 : 1);
      this.text(percent(share), LEFT - 6, y, "muted", "right");
    }
  }

  bars(lane, colour, shares) {
    const each = this.width / shares.length;
    this.pen.fillStyle = this.colour(colour);
    shares.forEach((share, i) => {
      const height = share > 0.0005 ? Math.max(1, share * lane.height) : 0, x = Math.round(i * each);
      this.pen.fillRect(LEFT + x, lane.top + lane.height - height, Math.round((i + 1) * each) - x, height);
    });
  }

  steps(lane, colour, from, to, shares) {
    const { pen } = this, each = (to - from) / shares.length;
    Object.assign(pen, { strokeStyle: this.colour(colour), lineWidth: colour === "mean" ? 2.5 : 1.5, lineJoin: "round" });
    pen.beginPath();
    shares.forEach((share, i) => {
      const y = lane.top + (1 - Math.min(1, share)) * lane.height;
      for (const time of [from + i * each, from + (i + 1) * each]) pen.lineTo(Math.max(0, Math.min(this.xOf(time), 2 * this.width)), y);
    });
    pen.stroke();
  }

  useOf(period) {
    return this.series.periods.values[0][period] / this.series.periods.values[1][period];
  }

  // means weighs each period by its length: an idle container has none.
  means() {
    const { periods } = this.series, { from, to } = this.container, count = Math.max(1, Math.round((to - from) / this.meanStep));
    return periods.spread(from, to, count, (i) => this.useOf(i) * (periods.ends[i] - periods.starts[i])).map((sum) => (sum * count) / (to - from));
  }

  drawCPU(lane) {
    const { periods, cpu } = this.series, peaks = new Float64Array(this.bins), each = (this.to - this.from) / this.bins, edges = [];
    for (let i = periods.firstAfter(this.from); i < periods.count && periods.starts[i] < this.to; i++) {
      const last = Math.min(this.bins - 1, Math.floor((periods.ends[i] - this.from) / each));
      for (let bin = Math.max(0, Math.min(last, Math.round((periods.starts[i] - this.from) / each))); bin <= last; bin++) {
        peaks[bin] = Math.min(1, Math.max(this.bins === this.width ? 0 : peaks[bin], this.useOf(i)));
      }
      if (this.xOf(periods.ends[i]) - this.xOf(periods.starts[i]) > 12) edges.push(this.xOf(periods.ends[i]));
    }
    this.bars(lane, "quota", peaks);
    this.bars(lane, "cpu", cpu.shares(this.from, this.to, this.bins));
    for (const x of edges) this.box("card", Math.round(x) - 1, lane.top, 2, lane.height);
    if (periods.count) this.steps(lane, "mean", this.container.from, this.container.to, this.means());
  }

  drawMemory(lane) {
    this.bars(lane, "memory", this.series.memory.shares(this.from, this.to, this.bins));
  }

  drawPressure(lane) {
    ["cpu", "memory", "io"].forEach((colour, i) => this.steps(lane, colour, this.from, this.to, this.series.pressure.shares(this.from, this.to, this.bins, i)));
  }

  drawAxis(y) {
    const step = GRID_STEPS.find((step) => (step / (this.to - this.from)) * this.width >= 100) ?? GRID_STEPS.at(-1);
    const offset = localTime(this.data, 0), [first, last] = step >= 216e5 ? [5, 16] : [11, step >= 6e4 ? 16 : step >= 1e3 ? 19 : step >= 100 ? 21 : 22];
    for (let time = Math.ceil((this.from + offset) / step) * step - offset; time <= this.to; time += step) {
      const x = Math.round(this.xOf(time));
      this.box("muted", x, y, 1, 4);
      if (x < LEFT + this.width - 30) this.text(timestamp(this.data, time).slice(first, last), x, y + 14, "muted", "center");
    }
  }

  drawMarks(lanes) {
    const look = { oom: ["memory", "OOM kill"], resize: ["good", "resize"], limit: ["muted", "new limit"], gap: ["io", "gap"] };
    let free = 0;
    for (const mark of this.series.marks.filter((mark) => this.from <= mark.at && mark.at <= this.to)) {
      const [colour, words] = look[mark.kind], x = Math.round(this.xOf(mark.at)), atEdge = x > this.width - 30;
      for (const lane of lanes) this.box(colour, x - 1, lane.top - 4, 2, lane.height + 4);
      if (x >= free) free = x + 8 + this.text(words, x, lanes[0].top - 12, colour, atEdge ? "right" : "left");
    }
  }

  drawMap(top) {
    const { from, to } = this.container, lane = { top, height: MAP }, bins = Math.max(1, Math.min(Math.floor(this.width / 4), Math.floor((to - from) / 1000)));
    this.box("page", LEFT, top, this.width, MAP);
    for (const name of ["memory", "cpu"]) this.bars(lane, name, this.series[name].shares(from, to, bins).map(Math.sqrt));
    const x = LEFT + ((this.from - from) / (to - from)) * this.width;
    Object.assign(this.pen, { strokeStyle: this.colour("mean"), lineWidth: 1.5 });
    this.pen.strokeRect(x, top + 1, Math.max(2, Math.min(1, (this.to - this.from) / (to - from)) * this.width), MAP - 2);
  }

  point(event) {
    const time = this.timeAt(event.offsetX), { tip } = this;
    tip.hidden = time < this.from || time > this.to || event.offsetY > this.canvas.clientHeight - MAP;
    if (tip.hidden) return;
    const near = this.series.marks.filter((mark) => Math.abs(this.xOf(mark.at) - event.offsetX) < 6).slice(0, 4);
    tip.textContent = [...this.describe(time), ...near.map((mark) => mark.text)].join("\n");
    tip.style.left = (event.offsetX > this.width / 2 ? event.offsetX - tip.offsetWidth - 12 : event.offsetX + 12) + "px";
    tip.style.top = event.offsetY + 12 + "px";
  }

  // describe tells of the period at a time or, from further out, of the bar.
  describe(time) {
    const { periods, cpu, memory } = this.series, period = this.bins === this.width ? periods.at(time) : -1;
    const each = (this.to - this.from) / this.bins, bar = this.from + Math.floor((time - this.from) / each) * each;
    const [from, to] = period < 0 ? [bar, bar + each] : [periods.starts[period], periods.ends[period]];
    const lines = [`${timestamp(this.data, from).slice(11)}, ${period < 0 ? "for" : "a period of"} ${duration(to - from)}`];
    if (period >= 0) lines.push(`CPU used: ${duration(periods.values[0][period] / TICKS_PER_MS)} of ${duration(periods.values[1][period] / TICKS_PER_MS)}`);
    for (const [name, track] of [["CPU", cpu], ["Memory", memory]]) {
      const share = track.shares(from, to, 1)[0];
      if (share > 0) lines.push(`${name} stall: ${duration(share * (to - from))} (${percent(share)}), ${this.data.causes[track.values[1][track.firstAfter(from)]]}`);
    }
    return lines;
  }
}
