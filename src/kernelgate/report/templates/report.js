"use strict";
// Text reaches the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const canvas = (width, height, label, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, ...children);
const text = (x, y, words, anchor = "start") => svg("text", { x, y, "text-anchor": anchor }, words);
const line = (x1, y1, x2, y2, kind, width = 1) => svg("line", { x1, y1, x2, y2, class: kind, "stroke-width": width });
const badge = (status) => html("span", { class: `status ${status}` }, status);
const scale = (from, to, start, end) => (value) =>
  to === from ? (start + end) / 2 : start + ((value - from) / (to - from)) * (end - start);
const percent = (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)}%`;

function quantity(value, unit = "") {
  for (const larger of unit === "ns" ? ["us", "ms", "s"] : []) {
    if (Math.abs(value) >= 1000) [value, unit] = [value / 1000, larger];
  }
  return `${Number(value.toPrecision(4))} ${unit}`.trim();
}

// Shows `step` more items for each press of the button.
function paged(parent, button, items, draw, step) {
  let shown = 0;
  parent.replaceChildren();
  button.onclick = () => {
    parent.append(...items.slice(shown, (shown += step)).map(draw));
    button.hidden = shown >= items.length;
  };
  button.onclick();
}

function findings() {
  const names = ["status", "suite", "case", "device", "metric", "expected", "seen", "measured"];
  const all = data.findings.map((row, rank) => {
    const cells = row.slice(0, 11).map((index) => data.texts[index]);
    const [message, replay, log] = cells.slice(8);
    return { cells, message, replay, log, rank, fails: row[11], numbers: { 6: row[12], 5: row[13] } };
  });
  let column = 0;
  let direction = 1;

  function detail(item) {
    const log = Object.hasOwn(data.logs, item.log) && data.logs[item.log];
    return html("tr", { class: "detail" }, html("td", { colspan: names.length },
      html("p", {}, item.message || "Nothing to report."),
      item.replay && html("p", {}, "Replay: ", html("code", { class: "command" }, item.replay)),
      item.log && html("p", {}, "Log: ", html("code", {}, item.log)),
      log && html("pre", {}, log)));
  }

  function draw(item) {
    const kinds = { 2: "case", 5: "number", 6: "number", 7: "muted" };
    const cells = names.map((_, i) => html("td", { class: kinds[i] || "" }, i ? item.cells[i] : badge(item.cells[0])));
    const row = html("tr", { class: "finding", tabindex: 0 }, ...cells);
    row.onclick = () => {
      const next = row.nextElementSibling;
      if (next && next.className === "detail") next.remove();
      else row.after(detail(item));
    };
    row.onkeydown = (event) => event.key === "Enter" && row.onclick();
    return row;
  }

  function refresh() {
    const [words, status, suite] = ["#search", "#status", "#suite"].map((id) => find(id).value);
    const wanted = words.toLowerCase();
    const kept = all.filter(({ cells, fails }) =>
      (!status || (status === "failing" ? fails : cells[0] === status)) && (!suite || cells[1] === suite) &&
      (!wanted || cells.slice(0, 9).join(" ").toLowerCase().includes(wanted)));
    const collator = new Intl.Collator("en", { numeric: true });
    const number = (item) => (column ? item.numbers[column] ?? -Number.MAX_VALUE : item.rank);
    const numeric = [0, 5, 6].includes(column);
    kept.sort((a, b) => direction * (numeric ? number(a) - number(b) : collator.compare(a.cells[column], b.cells[column])));
    const rest = data.leftOut ? `; ${data.leftOut} more are in findings.parquet` : "";
    find("#count").textContent = `${kept.length} of ${all.length}${rest}. Select a row for its command and log.`;
    paged(find("#findings tbody"), find("#more"), kept, draw, Math.max(15, Math.min(100, kept.length / 10) | 0));
    document.querySelectorAll("#findings th").forEach((cell, i) =>
      cell.setAttribute("aria-sort", i === column ? (direction > 0 ? "ascending" : "descending") : "none"));
  }

  names.forEach((name, i) => {
    const button = html("button", { type: "button" }, name);
    button.onclick = () => {
      [direction, column] = [column === i ? -direction : 1, i];
      refresh();
    };
    find("#findings thead tr").append(html("th", { class: i === 5 || i === 6 ? "number" : "" }, button));
  });
  for (const [id, index, extra] of [["status", 0, ["failing"]], ["suite", 1, []]]) {
    const values = [...extra, ...new Set(all.map((item) => item.cells[index]).filter(Boolean))];
    find(`#${id}`).append(new Option(`any ${id}`, ""), ...values.map((value) => new Option(value, value)));
  }
  for (const id of ["#search", "#status", "#suite"]) find(id).oninput = refresh;
  refresh();
}

function changes() {
  const reach = Math.max(2, ...data.changes.flatMap((change) => change.interval.map(Math.abs)));
  const at = scale(-reach, reach, 10, 310);
  for (const { title, status, interval: [low, change, high], unit, base, current } of data.changes) {
    const kind = status === "regressed" || status === "improved" ? status : "base";
    const interval = canvas(320, 46, "change",
      line(10, 16, 310, 16, "grid"), line(160, 3, 160, 29, "base"), line(at(low), 16, at(high), 16, kind, 4),
      svg("circle", { cx: at(change), cy: 16, r: 4, class: kind }),
      text(10, 42, percent(-reach)), text(160, 42, "0", "middle"), text(310, 42, percent(reach), "end"));
    const [least, most] = [Math.min(...base, ...current), Math.max(...base, ...current)];
    const x = scale(least, most, 10, 310);
    const strip = (values, y, side) => values.map((value, i) => {
      const half = i === values.length >> 1 ? 7 : 4;
      return line(x(value), y - half, x(value), y + half, side, half > 4 ? 3 : 1);
    });
    const spread = canvas(320, 46, "distributions", ...strip(base, 8, "base"), ...strip(current, 23, "current"),
      text(10, 42, quantity(least, unit)), text(310, 42, quantity(most, unit), "end"));
    const figures = `${percent(change)} (${percent(low)} to ${percent(high)})`;
    const label = html("div", {}, html("h3", {}, title), badge(status), " ", figures);
    find("#changes").append(html("div", { class: "change" }, label, interval, base.length && spread));
  }
}

function trend({ title, unit, points }) {
  const values = points.map(([value]) => value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const [x, y] = [scale(0, points.length - 1, 70, 270), scale(least, most, 62, 10)];
  const name = ([, commit, date]) => commit.slice(0, 7) + (commit.includes("+") ? "+" : "") || date;
  return html("div", {}, html("h3", {}, title), canvas(280, 86, title,
    svg("polyline", { class: "current", points: values.map((value, i) => `${x(i)},${y(value)}`).join(" ") }),
    ...points.map(([value, commit, date, counts], i) =>
      svg("circle", { cx: x(i), cy: y(value), r: 3, class: counts ? "current" : "regressed hollow" },
        svg("title", {}, `${quantity(value, unit)} at ${commit} on ${date}`))),
    ...[...new Set([least, most])].map((value) => text(62, y(value) + 4, quantity(value, unit), "end")),
    text(66, 82, name(points[0])), text(274, 82, name(points.at(-1)), "end")));
}

function roofline({ title, roofs: { flops, ...memories }, points }) {
  const speeds = Object.values(memories);
  const decades = (values) => [Math.floor(Math.log10(Math.min(...values))), Math.ceil(Math.log10(Math.max(...values)) + 0.05)];
  const [left, right] = decades([...points.map((point) => point[1]), ...speeds.map((speed) => flops / speed), 0.1]);
  const [bottom, top] = decades([...points.map((point) => point[2]), flops, ...speeds.map((speed) => speed * 10 ** left)]);
  const x = (value) => scale(left, right, 45, 450)(Math.log10(value));
  const y = (value) => scale(bottom, top, 240, 18)(Math.log10(value));
  const parts = [text(248, 274, "FLOP per byte", "middle"), text(2, 9, "GFLOP/s")];
  for (let power = left; power <= right; power++) {
    parts.push(line(x(10 ** power), 18, x(10 ** power), 240, "grid"), text(x(10 ** power), 255, quantity(10 ** power), "middle"));
  }
  for (let power = bottom; power <= top; power++) {
    parts.push(line(45, y(10 ** power), 450, y(10 ** power), "grid"), text(40, y(10 ** power) + 4, quantity(10 ** power), "end"));
  }
  for (const speed of speeds) {
    const corners = [[10 ** left, speed * 10 ** left], [flops / speed, flops], [10 ** right, flops]];
    parts.push(svg("polyline", { class: "base", points: corners.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }));
  }
  // A label that would cover another is left to the tooltip.
  const taken = [];
  for (const [name, intensity, rate] of points) {
    const [px, py] = [x(intensity), y(rate)];
    const short = name.split("/")[0].slice(0, 24);
    const flipped = px > 330;
    const box = flipped ? [px - 6.5 * short.length - 7, px, py] : [px, px + 6.5 * short.length + 7, py];
    parts.push(svg("circle", { cx: px, cy: py, r: 3.5, class: "current" }, svg("title", {}, `${name}: ${quantity(rate, "GFLOP/s")}`)));
    if (taken.every(([from, to, at]) => box[1] < from || to < box[0] || Math.abs(at - py) > 11)) {
      taken.push(box);
      parts.push(text(px + (flipped ? -7 : 7), py + 11, short, flipped ? "end" : "start"));
    }
  }
  const peaks = [quantity(flops, "GFLOP/s"), ...Object.entries(memories).map(([size, speed]) => `${quantity(speed, "GB/s")} in ${size}`)];
  return html("div", {}, html("h3", {}, title), html("div", { class: "muted" }, peaks.join("; ")), canvas(470, 280, title, ...parts));
}

findings();
if (data.changes.length) changes();
if (data.trends.length) paged(find("#history .cards"), find("#history > button"), data.trends, trend, 12);
if (data.rooflines.length) find("#rooflines .cards").append(...data.rooflines.map(roofline));
