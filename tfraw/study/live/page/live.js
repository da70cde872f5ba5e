// The server does the arithmetic and the HTML. This sends it the input, and shows what comes back.
const byId = (id) => document.getElementById(id);
const cells = [...document.querySelectorAll(".cell")];
const STOPPED = "The server has stopped; run live again.";
const say = (words) => (byId("message").textContent = words);
let input = {};
let shownStep = null;
let block = null; // which of the repeated blocks is unfolded

async function ask(path, question = {}) {
  const headers = { "Content-Type": "application/json" };
  try {
    const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(question) });
    return await response.json();
  } catch {
    return { error: STOPPED };
  }
}

// One question is out at a time, and then the newest goes, so answers cannot pass each other.
let isAsking = false;
let isOutdated = false;
async function show(newInput = input) {
  input = newInput;
  isOutdated = true;
  if (isAsking) return;
  isAsking = true;
  while (isOutdated) {
    isOutdated = false;
    const target = byId("target")?.value;
    const answer = await ask("/flow", { ...input, block, target: target ? Number(target) : null });
    byId("flow").innerHTML = answer.html ?? "";
    say(answer.error ?? "");
    if (byId("target")?.dataset.grows) offerLikeliest();
  }
  isAsking = false;
  document.dispatchEvent(new Event("answered"));
}

// A vocabulary is too long for a menu, so the menu has the tokens that are predicted.
function offerLikeliest() {
  const menu = byId("target");
  for (const option of [...menu.options].slice(1)) if (!option.selected) option.remove();
  for (const { dataset, firstChild } of document.querySelectorAll("#answer button")) {
    const words = `the gradient, if it were ${firstChild.textContent}`;
    if (dataset.index !== menu.value) menu.add(new Option(words, dataset.index));
  }
}

async function pick(what) {
  const before = input;
  const picked = await ask(`/pick/${what}`);
  if (picked.error) return say(picked.error);
  if (input !== before) return; // the user has gone on meanwhile
  cells.forEach((cell, place) => (cell.value = picked.cells[place]));
  if (byId("text")) byId("text").value = picked.text;
  show({ row: picked.row });
}

async function open(op, where) {
  const answer = await ask("/open", { ...input, op, ...where });
  say(answer.error ?? "");
  if (answer.error) return;
  byId("working").innerHTML = answer.html;
  byId("dialog").showModal();
}

function upload(file) {
  if (!file) return;
  const most = Number(byId("file").dataset.most) * 0.7; // base 64 is a third longer
  if (file.size > most) return say(`That file is over ${Math.floor(most / 1e6)} MB; shrink it.`);
  const reader = new FileReader();
  reader.onload = () => show({ image: reader.result.split(",")[1] });
  reader.readAsDataURL(file);
}

function letDraw(canvas) {
  const pen = canvas.getContext("2d");
  // The network gets 28 x 28, and a digit is found far sooner in a small image.
  const small = Object.assign(document.createElement("canvas"), { width: 140, height: 140 });
  const strokes = [];
  let stroke = null;
  function paint() {
    Object.assign(pen, { fillStyle: "white", lineWidth: 18, lineCap: "round", lineJoin: "round" });
    pen.fillRect(0, 0, canvas.width, canvas.height);
    for (const points of strokes) {
      pen.beginPath();
      pen.moveTo(...points[0]);
      points.forEach((point) => pen.lineTo(...point));
      pen.stroke();
    }
    small.getContext("2d").drawImage(canvas, 0, 0, small.width, small.height);
    show({ image: small.toDataURL().split(",")[1] });
  }
  function extend(event) {
    const scale = canvas.width / canvas.clientWidth;
    stroke.push([event.offsetX * scale, event.offsetY * scale]);
    paint();
  }
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    strokes.push((stroke = []));
    extend(event);
  };
  canvas.onpointermove = (event) => stroke && extend(event);
  canvas.onpointerup = canvas.onpointercancel = () => (stroke = null);
  byId("undo").onclick = () => paint(strokes.pop());
  byId("clear").onclick = () => paint(strokes.splice(0));
}

async function follow() {
  const progress = await ask("/progress");
  if (progress.error) say(progress.error);
  else {
    const state = progress.finished ? "" : " The run has not finished, and the page follows it.";
    byId("step").textContent = `These are the weights of step ${progress.step}.${state}`;
    Object.assign(byId("curves"), { src: progress.curves, hidden: false });
    if (shownStep !== null && shownStep !== progress.step) show();
    shownStep = progress.step;
  }
  setTimeout(follow, 1000);
}

byId("flow").onclick = (event) => {
  const { op, index } = event.target.closest("[data-op]")?.dataset ?? {};
  if (index) open(op, { index: [Number(index)] });
  else if (event.target.dataset.block) {
    block = event.target.dataset.block;
    show();
  } else if (event.target.matches(".stop:has(form) > img")) {
    const box = event.target.getBoundingClientRect();
    const point = [(event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height];
    open(op, { point: point.map((share) => Math.min(Math.max(share, 0), 0.9999)) });
  }
};
byId("flow").onsubmit = (event) => {
  event.preventDefault();
  const index = (event.target[0].value.match(/-?\d+/g) ?? []).map(Number);
  open(event.target.closest("[data-op]").dataset.op, { index });
};
for (const what of ["example", "mistake"]) byId(what)?.addEventListener("click", () => pick(what));
for (const cell of cells) cell.oninput = () => show({ cells: cells.map((each) => each.value) });
byId("target")?.addEventListener("change", () => show());
byId("text")?.addEventListener("input", (event) => show({ text: event.target.value }));
if (byId("canvas")) letDraw(byId("canvas"));
if (byId("file")) {
  byId("file").onchange = (event) => upload(event.target.files[0]);
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  };
}
if (byId("example")) pick("example");
if (byId("curves")) follow();
