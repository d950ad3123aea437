"use strict";
// Users' text goes in through text nodes alone.
const { folder, classes, shared, images } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 48, MISFITS_SHOWN = 4, CHART_HEIGHT = 116;
const $ = (selector) => document.querySelector(selector);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const percent = (share) => `${+(100 * share).toPrecision(3)}%`;
const picture = (image, ending) => `${folder}/${image.id}${ending}?v=${image.version}`;
const shareOf = (image, number) => sum(image.shares.map((own) => own[number] ?? 0)) / image.shares.length;
const countOf = (image, number) => sum((image.counts ?? []).map((own) => own[number] ?? 0));
const isCounted = (image, number) => image.counts?.[0][number] != null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

const swatch = (color) => color && element("i", { style: `background:${color}` });

function described(image, colorOf) {
  const items = image.shares[0].map((_, number) => element(
    "li", {}, swatch(colorOf(number)), `${classes[number].name} `,
    element("b", {}, percent(shareOf(image, number))),
    isCounted(image, number) && ` (regions: ${countOf(image, number)})`,
  ));
  const notes = (image.notes ?? []).map((note) => element("small", {}, note));
  return [element("ul", {}, ...items), image.cause && element("em", {}, image.cause), ...notes].filter(Boolean);
}

// The viewer

let stepping = images, place = 0, zoom = 1;

function view(list, index) {
  [stepping, place] = [list, index];
  const image = list[index], time = image.times?.length === 1 ? ` at ${image.times[0]} s` : "";
  const middle = image.size?.length > 2 ? `, the middle one of ${image.size[0]}` : "";
  $("#title").textContent = `${image.title}${time}${middle} (${index + 1} of ${list.length})`;
  $("#details").replaceChildren(...described(image, (number) => classes[number].line));
  // A result of fcmseg 0.1.0 has no size, and no large pictures but its own files.
  const labels = image.files?.find((ending) => ending.endsWith(".labels.png"));
  const mask = image.size ? picture(image, ".mask.png") : labels ? image.stem + labels : picture(image, ".jpg");
  for (const id of ["#tint", "#lines", "#mask"]) $(id).src = mask;
  $("#image").src = image.size ? picture(image, ".image.jpg") : image.input;
  $("#original").hidden = true;
  if (image.viewable) $("#original").src = `${image.input}?v=${image.version}`;
  else $("#original").removeAttribute("src");
  const outputs = (image.files ?? []).map((ending) =>
    element("a", { href: image.stem + ending }, ending.replace(/^[.\d]+/, "")));
  $("#links").replaceChildren(element("a", { href: image.input }, "input"), ...outputs);
  $("#previous").disabled = index === 0;
  $("#next").disabled = index === list.length - 1;
  if (!$("#viewer").open) {
    zoom = 1;
    $("#viewer").showModal();
  }
  lay();
}

function lay() {
  if (!$("#viewer").open) return;
  const mode = $("#mode").value, pane = $(".pane");
  $("#second").hidden = mode !== "beside";
  $("#tint").hidden = mode !== "tint";
  $("#lines").hidden = mode !== "tint" && mode !== "outlines";
  const [height, width] = stepping[place].size?.slice(-2) ?? [$("#mask").naturalHeight, $("#mask").naturalWidth];
  const scale = zoom * Math.min(pane.offsetWidth / width, pane.offsetHeight / height);
  for (const sheet of document.querySelectorAll(".sheet")) {
    sheet.style.width = `${Math.floor(scale * width)}px`;
    sheet.style.height = `${Math.floor(scale * height)}px`;
    sheet.classList.toggle("enlarged", scale > 3);
  }
}

// What lies at (x, y) in the pane stays there.
function zoomTo(wanted, pane = $(".pane"), x = pane.clientWidth / 2, y = pane.clientHeight / 2) {
  const sheet = pane.firstChild, before = sheet.getBoundingClientRect(), frame = pane.getBoundingClientRect();
  zoom = Math.min(Math.max(wanted, 1), 16);
  lay();
  pane.scrollTo(
    (frame.left + x - before.left) / before.width * sheet.offsetWidth - x,
    (frame.top + y - before.top) / before.height * sheet.offsetHeight - y,
  );
}

function step(by) {
  if (stepping[place + by]) view(stepping, place + by);
}

$("#previous").onclick = () => step(-1);
$("#next").onclick = () => step(1);
$("#close").onclick = () => $("#viewer").close();
$("#in").onclick = () => zoomTo(2 * zoom);
$("#out").onclick = () => zoomTo(zoom / 2);
$("#mode").onchange = $("#mask").onload = lay;
$("#original").onload = () => { $("#original").hidden = false; };
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!by || !$("#viewer").open) return;
  event.preventDefault();
  step(by);
});
const panes = [...document.querySelectorAll(".pane")];
panes.forEach((pane, index) => {
  pane.onscroll = () => $("#second").hidden || panes[1 - index].scrollTo(pane.scrollLeft, pane.scrollTop);
  pane.onclick = (event) => {
    const frame = pane.getBoundingClientRect();
    zoomTo(zoom > 1 ? 1 : 4, pane, event.clientX - frame.left, event.clientY - frame.top);
  };
});

// The classes, each on a scale of its own

const frames = images.flatMap((image, index) =>
  image.shares.map((shares, own) => ({ image, index, shares, time: image.times?.[own], own })));
const titleOf = (frame) => frame.image.title + (frame.image.shares.length > 1 ? `, frame ${frame.own}` : "");
const inTime = frames.every((frame, i) => frame.time != null && (!i || frame.time > frames[i - 1].time));
const along = frames.map((frame, i) => inTime ? frame.time : i + 1);

function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= span / count);
}

function drawChart(svg, output, values, color) {
  const width = svg.parentNode.clientWidth - 20, left = 58, right = width - 14, top = 8, bottom = CHART_HEIGHT - 20;
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const unit = roundStep(Math.max(most - least, most / 50) || 0.01, 2);
  const low = Math.floor(least / unit), high = Math.max(Math.ceil(most / unit - 1e-9), low + 1);
  const x = (at) => left + (at - along[0]) / (along.at(-1) - along[0]) * (right - left);
  const y = (value) => bottom - (value / unit - low) / (high - low) * (bottom - top);
  svg.replaceChildren();
  for (let tick = low; tick <= high; tick++) {
    svg.append(
      shape("path", { d: `M${left} ${y(tick * unit)}H${right}`, stroke: "#dde1e6" }),
      shape("text", { x: left - 6, y: y(tick * unit) + 4, "text-anchor": "end" }, percent(tick * unit)),
    );
  }
  const gap = Math.max(roundStep(along.at(-1) - along[0], Math.max(2, width / 90)), inTime ? 0 : 1);
  for (let tick = Math.ceil(along[0] / gap); tick * gap <= along.at(-1); tick++) {
    const label = `${+(tick * gap).toPrecision(9)}${inTime ? " s" : ""}`;
    svg.append(
      shape("path", { d: `M${x(tick * gap)} ${bottom}v4`, stroke: "#8c959f" }),
      shape("text", { x: x(tick * gap), y: bottom + 16, "text-anchor": "middle" }, label),
    );
  }
  // Each column of pixels keeps its highest and lowest, so that a single odd frame still shows.
  const columns = new Map();
  values.forEach((value, i) => {
    const column = Math.round(x(along[i])), [lowest, highest] = columns.get(column) ?? [i, i];
    columns.set(column, [value < values[lowest] ? i : lowest, value > values[highest] ? i : highest]);
  });
  const shown = [...new Set([...columns.values()].flat())].sort((a, b) => a - b);
  const points = shown.map((i) => `${x(along[i]).toFixed(1)},${y(values[i]).toFixed(1)}`).join(" ");
  const dot = shape("circle", { r: 0, fill: color, stroke: "#1c2128" });
  const line = { points, fill: "none", "stroke-linejoin": "round" };
  svg.append(
    shape("polyline", { ...line, stroke: "#0005", "stroke-width": 3 }),
    shape("polyline", { ...line, stroke: color, "stroke-width": 2 }),
    ...shown.filter((i) => frames[i].image.trouble).map((i) =>
      shape("circle", { cx: x(along[i]), cy: y(values[i]), r: 3, fill: "#b3261e" })),
    dot,
  );
  function nearest(event) {
    const frame = svg.getBoundingClientRect();
    const distance = (i) => Math.hypot(
      x(along[i]) + frame.left - event.clientX, (y(values[i]) + frame.top - event.clientY) / 16);
    return shown.reduce((best, i) => distance(i) < distance(best) ? i : best);
  }
  svg.onpointermove = (event) => {
    const i = nearest(event);
    for (const [name, value] of [["cx", x(along[i])], ["cy", y(values[i])], ["r", 5]]) dot.setAttribute(name, value);
    output.textContent = `${percent(values[i])} in ${titleOf(frames[i])}`;
  };
  svg.onclick = (event) => view(images, frames[nearest(event)].index);
}

const redraws = (shared ? classes : []).map((own, number) => {
  const values = frames.map((frame) => frame.shares[number] ?? 0);
  const peak = values.reduce((best, value, i) => value > values[best] ? i : best, 0);
  const svg = shape("svg", { height: CHART_HEIGHT, role: "img", "aria-label": `The share of ${own.name} in each frame` });
  const output = element("output", { className: "quiet" });
  const caption = element(
    "figcaption", {},
    element("b", {}, swatch(own.line), own.name),
    own.color && element("span", { className: "quiet" }, swatch(own.color), `centre ${own.center}`),
    element("span", {}, `mean ${percent(sum(values) / (frames.filter((frame) => sum(frame.shares)).length || 1))}`),
    element("button", { className: "link", onclick: () => view(images, frames[peak].index) },
      `largest: ${percent(values[peak])} in ${titleOf(frames[peak])}`),
  );
  const isCharted = frames.length > 1;
  $("#classes").append(element("figure", { className: "chart" }, caption, isCharted && svg, isCharted && output));
  $("#classes").hidden = false;
  return () => isCharted && drawChart(svg, output, values, own.line);
});

// The cards

function card(list, index) {
  const image = list[index], open = () => view(list, index);
  return element(
    "figure", { onclick: open },
    element("img", { loading: "lazy", alt: "The image beside its classes", src: picture(image, ".jpg") }),
    element("figcaption", {}, element("button", { className: "link" }, image.title)),
    ...described(image, (number) => image.colors?.[number] ?? classes[number].color),
  );
}

const orders = [["in their order", () => 0], ["worst misfit first", (image) => -(image.trouble ?? 0)]];
(shared ? classes : []).forEach(({ name }, number) => {
  orders.push([`most ${name} first`, (image) => -shareOf(image, number)]);
  orders.push([`least ${name} first`, (image) => shareOf(image, number)]);
  if (isCounted(images[0], number)) orders.push([`most regions of ${name} first`, (image) => -countOf(image, number)]);
});
const sorted = (list, key) => list.map((image) => [key(image), image]).sort((a, b) => a[0] - b[0]).map((pair) => pair[1]);
let listed = images;

function showMore() {
  const cards = $("#images .cards"), first = cards.children.length;
  cards.append(...listed.slice(first, first + PAGE).map((_, i) => card(listed, first + i)));
  $("#more").hidden = cards.children.length >= listed.length;
  $("#found").textContent = `${cards.children.length} of ${listed.length} shown`;
}

function list() {
  const wanted = $("#search").value.toLowerCase();
  listed = sorted(images.filter((image) => image.title.toLowerCase().includes(wanted)), orders[$("#sort").selectedIndex][1]);
  $("#images .cards").replaceChildren();
  showMore();
}

$("#sort").append(...orders.map(([name]) => element("option", {}, name)));
$("#search").oninput = $("#sort").onchange = list;
$("#more").onclick = showMore;
$("#images").hidden = !images.length;
list();

const misfits = sorted(images.filter((image) => image.trouble), orders[1][1]);
$("#misfits").hidden = !misfits.length;
$("#misfits .cards").append(...misfits.slice(0, MISFITS_SHOWN).map((_, i) => card(misfits, i)));
Object.assign($("#all-misfits"), {
  hidden: misfits.length <= MISFITS_SHOWN,
  textContent: `List all ${misfits.length}, worst first`,
  onclick() {
    [$("#search").value, $("#sort").selectedIndex] = ["", 1];
    list();
    $("#images").scrollIntoView();
  },
});

window.onresize = () => {
  redraws.forEach((redraw) => redraw());
  lay();
};
window.onresize();
