// Reads a container's packed series, and writes figures. All times are milliseconds from the report's start.

const TICKS_PER_MS = 100;

// Track is a list of intervals in order of their ends, each with some values.
class Track {
  constructor({ numbers }, valueCount) {
    const stride = 2 + valueCount;
    this.count = (numbers ?? []).length / stride;
    this.starts = new Float64Array(this.count);
    this.ends = new Float64Array(this.count);
    this.values = Array.from({ length: valueCount }, () => new Float64Array(this.count));
    for (let i = 0, at = 0; i < this.count; i++) {
      this.starts[i] = (at += numbers[i * stride]) / TICKS_PER_MS;
      this.ends[i] = (at += numbers[i * stride + 1]) / TICKS_PER_MS;
      this.values.forEach((column, v) => (column[i] = numbers[i * stride + 2 + v]));
    }
  }

  // firstAfter is the index of the first interval that ends after a time.
  firstAfter(time) {
    let low = 0;
    for (let high = this.count; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.ends[middle] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  at(time) {
    const i = this.firstAfter(time);
    return i < this.count && this.starts[i] <= time ? i : -1;
  }

  // spread shares out each interval's amount among equal bins of a range, and returns their sums.
  spread(from, to, bins, amountOf) {
    const sums = new Float64Array(bins);
    const width = (to - from) / bins;
    const overlapping = 8; // spans of several causes may share a period
    for (let i = this.firstAfter(from), past = 0; i < this.count && past < overlapping; i++) {
      const start = this.starts[i], end = this.ends[i];
      if (start >= to) past++;
      const rate = end > start ? amountOf(i) / (end - start) : 0;
      for (let bin = Math.max(0, Math.floor((start - from) / width)); bin < bins && from + bin * width < end; bin++) {
        sums[bin] += rate * (Math.min(end, from + (bin + 1) * width) - Math.max(start, from + bin * width));
      }
    }
    return sums;
  }

  // shares is the part of each bin's time that a value, which is a time, fills.
  shares(from, to, bins, value = 0) {
    return this.spread(from, to, bins, (i) => this.values[value][i] / TICKS_PER_MS).map((sum) => Math.min(1, (sum * bins) / (to - from)));
  }
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0));
  const raw = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return { periods: new Track(raw.periods, 2), cpu: new Track(raw.cpu, 2), memory: new Track(raw.memory, 2), pressure: new Track(raw.pressure, 3), marks: raw.marks ?? [] };
}

function percent(share) {
  return (share * 100).toFixed(share > 0 && share < 0.1 ? 1 : 0) + "%";
}

function duration(ms) {
  if (ms >= 120000) return (ms / 60000).toFixed(1) + " min";
  if (ms >= 1000) return (ms / 1000).toFixed(ms >= 10000 ? 1 : 2) + " s";
  return ms.toFixed(ms > 0 && ms < 10 ? 1 : 0) + " ms";
}

// localTime is milliseconds since 1970 in the zone in which the report was made.
function localTime(data, time) {
  return data.start + data.zoneOffset * 1000 + time;
}

function timestamp(data, time) {
  return new Date(Math.round(localTime(data, time))).toISOString().replace("T", " ").slice(0, -1);
}
