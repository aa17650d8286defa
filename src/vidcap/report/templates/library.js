const PAGE = 50;
const EXCERPT = 240; // Characters of a row's speech or screen text. The player shows it all.
const FACTS = ["speech", "screen_text", "camera"];
const { id, path, start, end, caption, confidence, doubt, withheld, error } = data.columns;
const rows = [...id.keys()];
const note = (row) => error[row] ?? (withheld[row] && `withheld: ${withheld[row]}`) ?? doubt[row] ?? "";
const texts = rows.map((row) => folded([id[row], caption[row], note(row), ...FACTS.map((key) => data.columns[key][row])].join("\n")));
const piecesOf = new Map(id.map((video) => [video, []]));
for (const row of rows) if (start[row] !== null) piecesOf.get(id[row]).push(row);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// A row without a confidence, such as a bad video's, is the least sure. Ties stay in file order.
const sureness = (row) => confidence[row] ?? (error[row] ? -2 : -1);
const orders = {
  least: (a, b) => sureness(a) - sureness(b),
  most: (a, b) => sureness(b) - sureness(a),
  file: (a, b) => a - b,
};
let ordered = [];
let listed = [];
let hits = new Set(); // In a timeline, which lists the other pieces too.
let terms = [];
let page = 1;

/** The pieces of the video that is shown as a timeline, if one is. */
const timeline = () => piecesOf.get(choices.get("video")) ?? [];

function sort(wanted = 1) {
  const pieces = timeline();
  ordered = pieces.length ? [...pieces].sort((a, b) => start[a] - start[b]) : [...rows].sort(orders[$("#order").value]);
  $("#timeline").hidden = !($("#order").hidden = pieces.length > 0);
  filter(wanted);
}

function filter(wanted = 1) {
  const query = folded(asPlainPath($("#search").value));
  terms = query.split(/\s+/).filter(Boolean);
  // Every row's path has the same folders, whose names would otherwise match as words.
  const text = (row) => (query.includes("/") ? `${texts[row]}\n${folded(fullPath(row))}` : texts[row]);
  const found = ordered.filter((row) => terms.every((term) => text(row).includes(term)));
  if (timeline().length) {
    [listed, hits] = [ordered, new Set(terms.length ? found : [])];
    $("#found").textContent = `${count(listed.length, "piece")}${terms.length ? `, ${hits.size} matching` : ""}`;
    drawTimeline();
  } else {
    [listed, hits] = [found, new Set()];
    $("#found").textContent = found.length ? count(found.length, "row") : "No row matches.";
  }
  show(wanted);
}

function drawTimeline() {
  const length = listed.reduce((last, row) => Math.max(last, end[row]), 0);
  $("#timeline h2").textContent = choices.get("video");
  $("#axis").replaceChildren(...[0, 1, 2, 3, 4].map((quarter) => element("span", "", clock((quarter * length) / 4))));
  $("#strip").replaceChildren(...listed.map((row) => {
    const piece = element("i", hits.has(row) ? "hit" : "");
    piece.title = `${times(row)}\n${caption[row] ?? note(row)}`;
    piece.style.left = `${(100 * start[row]) / length}%`;
    piece.style.width = `${(100 * (end[row] - start[row])) / length}%`;
    piece.addEventListener("click", () => goTo(row));
    if (listed.length <= PAGE * 2) thumbnail(row).then((url) => url && (piece.style.backgroundImage = `url(${url})`));
    return piece;
  }));
}

function goTo(row, control = ".picture") {
  const place = listed.indexOf(row);
  if (place < 0) return;
  show(Math.floor(place / PAGE) + 1);
  const target = $(control, $("#rows").children[place % PAGE]);
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: "center" });
}

/** A timeline is a step in the browser's history, so that Back leads to the list as it was left. */
function openTimeline(row) {
  history.replaceState({ left: row }, "");
  history.pushState({ opened: true }, "");
  remember("video", id[row]);
  sort();
  goTo(row);
}

function closeTimeline() {
  if (history.state?.opened) return history.back();
  remember("video");
  sort();
  $("#search").focus();
}

function followAddress() {
  for (const key of [...choices.keys()]) choices.delete(key);
  new URLSearchParams(location.search).forEach((value, key) => choices.append(key, value));
  $("#search").value = choices.get("search") ?? "";
  sort(choices.get("page"));
  goTo(history.state?.left, ".link");
}

/** `text` with the search's terms marked. If it is too long, the part around the first of them. */
function marked(text, most = Infinity) {
  const letters = [...(text ?? "")];
  const folds = letters.map(folded);
  const [flat, owners] = [folds.join(""), folds.flatMap((fold, index) => Array(fold.length).fill(index))];
  const lit = letters.map(() => false);
  for (const term of terms) {
    for (let at = flat.indexOf(term); at >= 0; at = flat.indexOf(term, at + 1)) {
      lit.fill(true, owners[at], owners[at + term.length] ?? letters.length);
    }
  }
  const first = Math.max(0, Math.min(lit.indexOf(true) - most / 4, letters.length - most));
  const last = Math.min(letters.length, first + most);
  const parts = [];
  for (let from = first, to; from < last; from = to) {
    for (to = from; to < last && lit[to] === lit[from]; ) to++;
    const part = letters.slice(from, to).join("");
    parts.push(lit[from] ? element("mark", "", part) : part);
  }
  return [first > 0 ? "…" : "", ...parts, last < letters.length ? "…" : ""];
}

function showFacts(root, row, most) {
  for (const key of FACTS) {
    $(`.${key}`, root).hidden = !data.columns[key][row];
    $(`.${key} dd`, root).replaceChildren(...marked(data.columns[key][row], most));
  }
}

/** Undo what a shell, a file manager or a browser adds to a path that is copied from it. */
function asPlainPath(text) {
  const unquoted = text.trim().replace(/^(["'])(.*)\1$/, "$2");
  const local = unquoted.startsWith("file://") ? unescaped(unquoted.slice(7)) : unquoted;
  return local.replace(/\\(?=[ '()&])/g, "").replaceAll("\\", "/").replace(/^(~|\.\.?)(\/\.\.)*(?=\/)/, "");
}

const unescaped = (text) => new URLSearchParams(`path=${text.replace(/[+&]/g, encodeURIComponent)}`).get("path");
const root = unescaped(new URL(`${data.root}/`, location).pathname);
const fullPath = (row) => (path[row].startsWith("/") ? path[row] : root + path[row]);

function show(wanted) {
  const pages = Math.max(1, Math.ceil(listed.length / PAGE));
  page = $("#page").value = Math.min(Math.max(1, Math.round(wanted) || 1), pages);
  $("#pages").textContent = `of ${pages.toLocaleString("en")}`;
  disable($("#previous"), page === 1);
  disable($("#next"), page === pages);
  $("#rows").replaceChildren(...listed.slice((page - 1) * PAGE, page * PAGE).map(article));
  scrollTo(0, Math.min(scrollY, $("header").offsetHeight));
  if (page > 1 || choices.has("page")) remember("page", page > 1 && page);
}

/** All that a user or a model wrote goes in as text. */
function article(row) {
  const made = $("#row").content.firstElementChild.cloneNode(true);
  made.classList.toggle("hit", hits.has(row));
  $(".caption", made).append(...marked(caption[row]));
  showFacts(made, row, EXCERPT);
  $(".note", made).textContent = note(row);
  $(".id", made).textContent = id[row];
  $(".times", made).textContent = times(row);
  $(".picture", made).setAttribute("aria-label", `Play ${id[row]} ${times(row)}`);
  $(".picture", made).addEventListener("click", () => play(row));
  $(".link", made).hidden = timeline().length > 0 || piecesOf.get(id[row]).length < 2;
  $(".link", made).addEventListener("click", () => openTimeline(row));
  $(".confidence", made).hidden = confidence[row] === null;
  $("b", made).textContent = confidence[row]?.toFixed(2);
  $("meter", made).value = confidence[row] ?? 0;
  thumbnail(row).then((src) => src && Object.assign($("img", made), { src, hidden: false }));
  return made;
}

function play(row) {
  const player = $("video");
  const fail = () => {
    stop();
    player.hidden = true;
    $("#unplayable").hidden = false;
  };
  $("#playing-caption").textContent = caption[row] ?? note(row);
  showFacts($("dialog"), row);
  $("#playing-path").textContent = fullPath(row);
  $("#playing-times").textContent = times(row);
  $("#unplayable").hidden = true;
  player.hidden = false;
  player.onerror = fail;
  player.onloadedmetadata = () => player.videoWidth || fail(); // It knows only the sound's codec.
  player.src = address(row);
  $("dialog").showModal();
}

function stop() {
  $("video").removeAttribute("src");
  $("video").load();
}

function address(row) {
  const file = path[row].split("/").filter(Boolean).map(encodeURIComponent).join("/");
  const range = start[row] === null ? "" : `#t=${start[row]},${end[row]}`;
  return `${path[row].startsWith("/") ? "" : data.root}/${file}${range}`;
}

const times = (row) => (start[row] === null ? "" : `${clock(start[row])} – ${clock(end[row])}`);

function clock(seconds) {
  const time = new Date(100 * Math.round(10 * seconds)).toISOString().slice(11, 21);
  return time.replace(/^00:0?|^0/, "");
}

// A sheet is a script that hands its pictures to `thumbnails[its number]`. The latest are kept.
const sheets = new Map();
window.thumbnails = {};

async function thumbnail(row) {
  const number = Math.floor(row / data.sheet);
  const sheet = sheets.get(number) ?? new Promise((resolve) => {
    thumbnails[number] = resolve;
    const script = document.createElement("script");
    script.src = `${encodeURIComponent(data.thumbnails)}/${number}.js`;
    script.onload = script.onerror = () => {
      delete thumbnails[number];
      script.remove();
    };
    document.head.append(script);
  });
  sheets.set(number, sheet);
  for (const old of sheets.keys()) {
    if (sheets.size > 4 * PAGE && !(old in thumbnails)) sheets.delete(old);
  }
  const jpeg = (await sheet)[row % data.sheet];
  return jpeg && `data:image/jpeg;base64,${jpeg}`;
}

const among = (column) => column.filter((value) => value !== null).length;
$("#summary").textContent = [
  `${count(among(caption), "caption")} of ${count(piecesOf.size, "video")}.`,
  among(withheld) ? `${count(among(withheld), "caption")} withheld.` : "",
  among(error) ? `${count(among(error), "video")} could not be read.` : "",
].join(" ");
remembered($("#search"), filter);
remembered($("#order"), sort);
$("#page").addEventListener("change", () => show($("#page").value));
onClick($("#previous"), () => show(page - 1));
onClick($("#next"), () => show(page + 1));
onClick($("#all"), closeTimeline);
addEventListener("popstate", followAddress);
$("dialog").addEventListener("close", () => $("dialog").open || stop());
sort(choices.get("page"));
