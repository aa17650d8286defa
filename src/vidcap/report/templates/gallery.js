const PAGE = 12;
const FIRST_REFERENCES = 2;

const everySystem = data.systems.map((_, index) => index);
let systems = everySystem;
let found = [];

const captionsOf = (video) => systems.map((system) => video.captions[system]).filter(Boolean);
const scoresOf = (video) => captionsOf(video).flatMap(({ cider }) => cider ?? []);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

// Lower comes first. A video without scores gives no finite key, and comes last.
const sortKeys = {
  id: () => 0,
  highest: (video) => -mean(scoresOf(video)),
  lowest: (video) => mean(scoresOf(video)),
  disputed: (video) => Math.min(...scoresOf(video)) - Math.max(...scoresOf(video)),
  doubtful: (video) => -captionsOf(video).flatMap(({ words }) => words ?? []).filter(([, , doubt]) => doubt).length,
  unentailed: (video) => -captionsOf(video).filter(({ entailed }) => entailed === false).length,
};

function matches(video, terms) {
  const captions = captionsOf(video).map(({ text }) => text);
  const entities = video.entities.map(([name]) => name);
  const text = folded([video.id, ...captions, ...video.references, ...entities].join("\n"));
  return terms.every((term) => text.includes(term));
}

function refresh() {
  const terms = folded($("#search").value).split(/\s+/);
  const sortKey = sortKeys[$("#order").value];
  found = data.videos
    .filter((video) => matches(video, terms))
    .map((video) => ({ video, key: Number.isFinite(sortKey(video)) ? sortKey(video) : Number.MAX_VALUE }))
    .sort((a, b) => a.key - b.key)
    .map(({ video }) => video);
  $("#videos").replaceChildren();
  showMore();
}

function showMore() {
  const list = $("#videos");
  list.append(...found.slice(list.childElementCount, list.childElementCount + PAGE).map(card));
  $("#more").hidden = list.childElementCount === found.length;
  $("#found").textContent = found.length
    ? `Showing ${list.childElementCount} of ${found.length}`
    : "No video matches.";
}

function card(video) {
  const frames = element("div", "frames", ...video.times.map((time, index) => frame(time, video.frames[index])));
  const attend = (weights) => showAttention(frames, weights);
  const rows = systems
    .filter((system) => video.captions[system])
    .map((system) => captionRow(system, video.captions[system], attend));
  const entities = video.entities.map(([name, score]) => tag(name, score.toFixed(2)));
  const about = element(
    "div",
    "about",
    element("div", "seen pinned", element("h3", "", video.id), video.problem && element("p", "muted", video.problem), frames),
    video.references.length > 0 && fact("References", references(video.references)),
    entities.length > 0 && fact("Predicted entities", element("div", "tags", ...entities)),
  );
  return Object.assign(element("article", "card video", about, element("div", "said", ...rows)), { tabIndex: -1 });
}

function frame(time, picture) {
  const image = picture && Object.assign(new Image(), { src: picture, alt: `The frame at ${time} s` });
  const label = element("figcaption", "", `${time.toFixed(1)} s`, element("b"));
  return element("figure", "", image, element("i", "bar"), label);
}

const tag = (name, value) => element("span", "tag", `${name} `, element("span", "muted", value));
const fact = (title, content) => element("div", "fact", element("p", "who muted", title), content);

function references(texts) {
  const lines = texts.map((text) => element("p", "", text));
  const rest = lines.splice(FIRST_REFERENCES);
  const more = rest.length > 0 && element("details", "", element("summary", "", `${rest.length} more`), ...rest);
  return element("div", "references", ...lines, more);
}

function captionRow(system, caption, attend) {
  const swatch = element("i", "swatch");
  swatch.style.setProperty("--hue", data.hues[system]);
  const words = caption.words?.flatMap(([text, weights, doubtful]) => [word(text, weights, doubtful, attend), " "]);
  const verdict = caption.entailed !== null
    && element("span", caption.entailed ? "verdict good" : "verdict bad", caption.entailed ? "entailed" : "not entailed");
  return element(
    "div",
    "caption",
    element("span", "who", swatch, data.systems[system]),
    element("span", "words", ...(words ?? [caption.text || element("span", "muted", "(empty)")])),
    element("span", "marks", verdict, element("span", "cider", caption.cider?.toFixed(1))),
  );
}

function word(text, weights, doubtful, attend) {
  const shown = doubtful ? Object.assign(element("mark", "", text), { title: "The references don't support this" }) : text;
  if (!weights) return shown;
  const made = element("span", "word", shown);
  made.tabIndex = 0;
  made.onmouseenter = made.onfocus = () => attend(weights);
  made.onmouseleave = made.onblur = () => attend(null);
  return made;
}

/** `weights` are a word's percentages of attention, one for each frame. */
function showAttention(frames, weights) {
  frames.classList.toggle("attending", weights !== null);
  weights?.forEach((weight, index) => {
    const figure = frames.children[index];
    figure.style.setProperty("--weight", weight / Math.max(...weights, 1));
    $("b", figure).textContent = `${weight}%`;
  });
}

remembered($("#search"), refresh);
remembered($("#order"), refresh);
$("#more").addEventListener("click", () => {
  const shown = $("#videos").childElementCount;
  showMore();
  $("#videos").children[shown].focus(); // The button has moved out of sight.
});
chips($("#systems"), (names) => {
  systems = names.length ? names.map((name) => data.systems.indexOf(name)) : everySystem;
  refresh();
});
