const STORE = `vidcap:${data.header.comparison}`;
const criteria = $$("fieldset").map(({ name }) => name);
const last = data.items.length - 1;

const blank = () => ({
  sheet: crypto.getRandomValues(new Uint32Array(2)).join("-"), // Tells copies from other raters.
  rater: "",
  place: 0,
  answers: data.items.map(() => ({})),
});

function kept() {
  try {
    return JSON.parse(localStorage.getItem(STORE));
  } catch {
    return null; // keep() will fail too, and say so.
  }
}

function keep() {
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    $("#unkept").hidden = false;
  }
}

let state = kept() ?? blank();
const isComplete = (answer) => criteria.every((criterion) => criterion in answer);
const answered = () => state.answers.filter(isComplete).length;

function show() {
  const { clip, captions } = data.items[state.place];
  if ($("video").src !== clip) {
    $("video").src = clip;
    $("#unplayable").hidden = true;
  }
  $("#place").textContent = `Clip ${state.place + 1} of ${last + 1}`;
  $$(".caption span").forEach((span, index) => (span.textContent = captions[index]));
  const answer = state.answers[state.place];
  for (const input of $$("fieldset input")) input.checked = answer[input.name] === input.value;
  disable($("#back"), state.place === 0);
  disable($("#next"), state.place === last);
  $("#next").classList.toggle("primary", isComplete(answer) && state.place < last);

  const done = answered();
  $("progress").value = done / (last + 1);
  $("#answered").textContent = `${done} of ${last + 1} answered.`;
  $("#gap").hidden = state.answers.slice(0, state.place).every(isComplete);
  $("#save button").classList.toggle("primary", done > last);
  $("#rater").value = state.rater;
}

function update(changes) {
  state = { ...state, ...changes };
  keep();
  show();
  $("#saved").textContent = "";
}

function go(place) {
  update({ place });
  $("video").scrollIntoView({ block: "nearest" }); // On a phone, the buttons lie below it.
}

function save(event) {
  event.preventDefault();
  const { sheet, answers } = state;
  const rater = state.rater.trim();
  const text = JSON.stringify({ ...data.header, sheet, rater, answers }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = `answers-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  link.click();
  const advice = answered() > last
    ? "Send that file back. Thank you."
    : "You can go on, and save again: send back only the last file.";
  $("#saved").textContent = `Saved ${answered()} of ${last + 1} answers as ${link.download}. ${advice}`;
  $("#saved").scrollIntoView({ block: "nearest" });
}

$("main form").addEventListener("change", ({ target }) => {
  state.answers[state.place][target.name] = target.value;
  update({});
});
onClick($("#back"), () => go(state.place - 1));
onClick($("#next"), () => go(state.place + 1));
onClick($("#gap"), () => {
  $("fieldset input").focus({ preventScroll: true }); // This button is about to be hidden.
  go(state.answers.findIndex((answer) => !isComplete(answer)));
});
$("#rater").addEventListener("input", ({ target }) => update({ rater: target.value }));
$("#restart").addEventListener("click", () => confirm("Erase the answers kept in this browser?") && update(blank()));
$("#save").addEventListener("submit", save);
$("video").addEventListener("error", () => ($("#unplayable").hidden = false));
// With the page open twice, the older tab would otherwise overwrite the newer one's answers.
addEventListener("storage", () => {
  state = kept() ?? state;
  show();
});
update({});
