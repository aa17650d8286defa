const PAGE = 50;
const { id, path, start, end, caption, confidence, doubt, withheld, error } = data.columns;
const rows = [...id.keys()];
const note = (row) => error[row] ?? (withheld[row] && `withheld: ${withheld[row]}`) ?? doubt[row] ?? "";
const texts = rows.map((row) => `${id[row]}\n${caption[row] ?? ""}\n${note(row)}`.toLowerCase());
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

function sort() {
  ordered = [...rows].sort(orders[$("#order").value]);
  filter();
}

function filter() {
  const terms = $("#search").value.toLowerCase().split(/\s+/);
  found = ordered.filter((row) => terms.every((term) => texts[row].includes(term)));
  $("#found").textContent = found.length ? count(found.length, "row") : "No row matches.";
  show(1);
}

function show(wanted) {
  const pages = Math.max(1, Math.ceil(found.length / PAGE));
  page = $("#page").value = Math.min(Math.max(1, Math.round(wanted) || 1), pages);
  $("#pages").textContent = `of ${pages.toLocaleString("en")}`;
  $("#previous").disabled = page === 1;
  $("#next").disabled = page === pages;
  $("#rows").replaceChildren(...found.slice((page - 1) * PAGE, page * PAGE).map(article));
  scrollTo(0, Math.min(scrollY, $("header").offsetHeight));
}

/** All that a user or a model wrote goes in as text. */
function article(row) {
  const made = $("#row").content.firstElementChild.cloneNode(true);
  $(".caption", made).textContent = caption[row];
  $(".note", made).textContent = note(row);
  $(".id", made).textContent = id[row];
  $(".times", made).textContent = start[row] === null ? "" : `${clock(start[row])} – ${clock(end[row])}`;
  $(".id", made).href = $(".picture", made).href = address(row);
  $(".confidence", made).hidden = confidence[row] === null;
  $("b", made).textContent = confidence[row]?.toFixed(2);
  $("meter", made).value = confidence[row] ?? 0;
  thumbnail(row).then((jpeg) => {
    if (jpeg) Object.assign($("img", made), { src: `data:image/jpeg;base64,${jpeg}`, hidden: false });
  });
  return made;
}

function address(row) {
  const file = path[row].split("/").filter(Boolean).map(encodeURIComponent).join("/");
  const times = start[row] === null ? "" : `#t=${start[row]},${end[row]}`;
  return `${path[row].startsWith("/") ? "" : data.root}/${file}${times}`;
}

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
$("#search").addEventListener("input", filter);
$("#order").addEventListener("change", sort);
$("#page").addEventListener("change", () => show($("#page").value));
$("#previous").addEventListener("click", () => show(page - 1));
$("#next").addEventListener("click", () => show(page + 1));
sort();
