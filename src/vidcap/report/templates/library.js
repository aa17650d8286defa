const PAGE = 50;
const { id, path, start, end, caption, confidence, doubt, withheld, error } = data.columns;
const rows = [...id.keys()];
const note = (row) => error[row] ?? (withheld[row] && `withheld: ${withheld[row]}`) ?? doubt[row] ?? "";
const texts = rows.map((row) => folded(`${id[row]}\n${caption[row] ?? ""}\n${note(row)}`));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// A row without a confidence, such as a bad video's, is the least sure. Ties stay in file order.
const sureness = (row) => confidence[row] ?? (error[row] ? -2 : -1);
const orders = {
  least: (a, b) => sureness(a) - sureness(b),
  most: (a, b) => sureness(b) - sureness(a),
  file: (a, b) => a - b,
};
let ordered = [];
let found = [];
let page = 1;

function sort(wanted = 1) {
  ordered = [...rows].sort(orders[$("#order").value]);
  filter(wanted);
}

function filter(wanted = 1) {
  const query = folded(asPlainPath($("#search").value));
  const terms = query.split(/\s+/);
  // Every row's path has the same folders, whose names would otherwise match as words.
  const text = (row) => (query.includes("/") ? `${texts[row]}\n${folded(fullPath(row))}` : texts[row]);
  found = ordered.filter((row) => terms.every((term) => text(row).includes(term)));
  $("#found").textContent = found.length ? count(found.length, "row") : "No row matches.";
  show(wanted);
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
  const pages = Math.max(1, Math.ceil(found.length / PAGE));
  page = $("#page").value = Math.min(Math.max(1, Math.round(wanted) || 1), pages);
  $("#pages").textContent = `of ${pages.toLocaleString("en")}`;
  disable($("#previous"), page === 1);
  disable($("#next"), page === pages);
  $("#rows").replaceChildren(...found.slice((page - 1) * PAGE, page * PAGE).map(article));
  scrollTo(0, Math.min(scrollY, $("header").offsetHeight));
  if (page > 1 || choices.has("page")) remember("page", page > 1 && page);
}

/** All that a user or a model wrote goes in as text. */
function article(row) {
  const made = $("#row").content.firstElementChild.cloneNode(true);
  $(".caption", made).textContent = caption[row];
  $(".note", made).textContent = note(row);
  $(".id", made).textContent = id[row];
  $(".times", made).textContent = times(row);
  $(".picture", made).setAttribute("aria-label", `Play ${id[row]} ${times(row)}`);
  $(".picture", made).addEventListener("click", () => play(row));
  $(".confidence", made).hidden = confidence[row] === null;
  $("b", made).textContent = confidence[row]?.toFixed(2);
  $("meter", made).value = confidence[row] ?? 0;
  thumbnail(row).then((jpeg) => {
    if (jpeg) Object.assign($("img", made), { src: `data:image/jpeg;base64,${jpeg}`, hidden: false });
  });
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
  return (await sheet)[row % data.sheet];
}

const among = (column) => column.filter((value) => value !== null).length;
$("#summary").textContent = [
  `${count(among(caption), "caption")} of ${count(new Set(id).size, "video")}.`,
  among(withheld) ? `${count(among(withheld), "caption")} withheld.` : "",
  among(error) ? `${count(among(error), "video")} could not be read.` : "",
].join(" ");
remembered($("#search"), filter);
remembered($("#order"), sort);
$("#page").addEventListener("change", () => show($("#page").value));
onClick($("#previous"), () => show(page - 1));
onClick($("#next"), () => show(page + 1));
$("dialog").addEventListener("close", () => $("dialog").open || stop());
sort(choices.get("page"));
