// Fills the page for one container at a time. Names are set only as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const timeline = new Timeline(byId("timeline"), byId("tip"), data);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("curve").namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

function listContainers() {
  byId("containers").hidden = data.containers.length === 1;
  byId("containers").append(...data.containers.map((container, index) => {
    const { verdict } = container.report, badge = element("small", verdict);
    const bars = container.heat.map((lost, i) => `M${i} 11h1v${-Math.max(0.4, Math.sqrt(lost))}h-1z`).join("");
    const heat = shape("svg", { viewBox: `0 0 ${container.heat.length} 11`, preserveAspectRatio: "none", "data-verdict": verdict }, shape("path", { d: bars }));
    const button = element("button", element("span", container.name), heat, badge);
    badge.dataset.verdict = verdict;
    button.title = container.name;
    button.addEventListener("click", () => show(index));
    return button;
  }));
}

function showFigures({ report, now }) {
  const ofWall = (seconds) => percent(seconds / (report.wall_seconds || 1)), limit = report.cpu_limit_millicores;
  byId("figures").replaceChildren(...[
    [true, ofWall(report.cpu_stall_seconds), "of the time held by a CPU limit"],
    [report.stall_count, duration(report.longest_stall_seconds * 1000), "the longest stall"],
    [limit && report.cpu_used_seconds, ofWall((report.cpu_used_seconds * 1000) / limit), `of its ${limit}m used on average`],
    [report.memory_stall_seconds, ofWall(report.memory_stall_seconds), "of the time waiting for memory"],
    [report.oom_kills, report.oom_kills, report.oom_kills === 1 ? "OOM kill" : "OOM kills"],
    [report.suggested_cpu_limit_millicores, report.suggested_cpu_limit_millicores + "m", `suggested in place of ${now}m`],
  ].filter(([shown]) => shown).map(([, figure, meaning]) => element("div", element("b", figure), meaning)));
}

function showCurve({ report, now }) {
  const rows = report.what_if, curve = byId("curve");
  curve.toggleAttribute("hidden", rows.length < 2);
  byId("prediction").textContent = rows.length < 2
    ? `Nothing is predicted: ${report.no_prediction ?? "no CPU limit harms it"}.`
    : `Time in stalls of 10 ms or more, by replaying this work under each limit${report.what_if_of_pod ? " of the pod" : ""}. The band is the range that it should lie in.`;
  if (rows.length < 2) return;

  const highest = Math.max(2 * report.stall_budget, report.stall_ratio, ...rows.map((row) => row.stall_ratio_high));
  const step = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25].find((step) => highest / step <= 5), top = Math.ceil(highest / step) * step;
  const [least, most] = [rows[0], rows.at(-1)].map((row) => row.cpu_limit_millicores);
  const x = (millicores) => 56 + ((millicores - least) / (most - least)) * 470, y = (share) => 300 - (share / top) * 286;
  const points = (key) => rows.map((row) => `${x(row.cpu_limit_millicores)},${y(row[key])}`);
  const level = (share, kind) => shape("line", { x1: 44, x2: 550, y1: y(share), y2: y(share), class: kind });
  const parts = [];
  for (let share = 0; share < top + step / 2; share += step) {
    parts.push(level(share, "grid"), shape("text", { x: 38, y: y(share) + 4, "text-anchor": "end" }, +(share * 100).toFixed(1) + "%"));
  }
  parts.push(
    shape("polygon", { class: "range", points: [...points("stall_ratio_high"), ...points("stall_ratio_low").reverse()].join(" ") }),
    level(report.stall_budget, "budget"),
    shape("text", { x: 48, y: y(report.stall_budget) - 5, class: "suggested" }, "budget"),
    shape("polyline", { class: "likely", points: points("stall_ratio").join(" ") }),
  );
  let free = 0;
  for (const row of rows) {
    const limit = row.cpu_limit_millicores, cx = x(limit), cy = y(row.stall_ratio);
    const kind = limit === now ? "now" : limit === report.suggested_cpu_limit_millicores ? "suggested" : "";
    parts.push(shape("circle", { cx, cy, r: kind ? 5 : 3, class: kind }, shape("title", {}, `${limit}m: ${percent(row.stall_ratio)}`)));
    if (kind) parts.push(shape("text", { x: cx + (cx > 440 ? 4 : 8), y: cy - 14, class: kind, "text-anchor": cx > 440 ? "end" : "start" }, kind === "now" ? `now, ${limit}m` : `${limit}m would do`));
    if (cx >= free) parts.push(shape("text", { x: cx, y: 320, "text-anchor": "middle" }, limit + "m"));
    if (cx >= free) free = cx + 52;
  }
  curve.replaceChildren(...parts);
}

let wanted;

async function show(index) {
  const container = (wanted = data.containers[index]), { story, report } = container;
  const series = await unpack(container.series);
  if (container !== wanted) return;
  [...byId("containers").children].forEach((button, i) => button.setAttribute("aria-current", i === index));
  const texts = { name: container.name, verdict: report.verdict, sentence: story.sentence, remedy: story.remedy, change: story.change, command: story.command };
  Object.entries(texts).forEach(([id, text]) => (byId(id).textContent = text ?? ""));
  byId("verdict").dataset.verdict = report.verdict;
  byId("evidence").replaceChildren(...story.evidence.flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  byId("notes").replaceChildren(...(report.notes ?? []).map((note) => element("li", note)));
  byId("longest").hidden = series.cpu.count + series.memory.count === 0;
  showFigures(container);
  showCurve(container);
  timeline.load(container, series);
}

byId("when").textContent = `${timestamp(data, 0).slice(0, 19)} ${data.zone}, for ${duration(data.length)}`;
byId("longest").addEventListener("click", () => timeline.showLongestStall());
byId("whole").addEventListener("click", () => timeline.showWhole());
listContainers();
show(0);
