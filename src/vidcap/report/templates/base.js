const data = JSON.parse(document.getElementById("page-data").textContent);
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Strings become text nodes, so nothing that a caption holds is ever parsed as HTML. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

/** Text as a search compares it: without case or accents, however those are encoded. */
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toUpperCase();

// What a reader chose is kept in the address, so that Back, a reload and a bookmark all find it.
const choices = new URLSearchParams(location.search);
const writeChoices = () => history.replaceState(history.state, "", Object.assign(new URL(location), { search: choices }));
addEventListener("hashchange", writeChoices); // Back, within the page, leaves the controls alone.

function remember(name, ...values) {
  choices.delete(name);
  for (const value of values) if (value) choices.append(name, value);
  writeChoices();
}

/** Give a search box or a menu its remembered value, and call `changed` whenever it changes.
 * It must not have autocomplete="off", or WebKit empties it after Back. */
function remembered(control, changed) {
  control.value = choices.get(control.id) ?? control.value;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  control.addEventListener(control.matches("select") ? "change" : "input", () => {
    changed();
    remember(control.id, control.value);
  });
}

// A button that is really disabled loses the keyboard's focus, so these only say that they are.
const disable = (button, disabled) => button.setAttribute("aria-disabled", disabled);
const onClick = (button, act) => button.addEventListener("click", () => button.matches("[aria-disabled=true]") || act());

// A browser scrolls the focus into the window, but knows nothing of what is pinned to its top.
addEventListener("focusin", ({ target }) => requestAnimationFrame(() => {
  if (!target.matches(":focus-visible") || target.closest(".pinned, dialog")) return;
  for (const pinned of $$(".pinned")) {
    const [bar, own] = [pinned, target].map((each) => each.getBoundingClientRect());
    const overlap = own.top < bar.bottom && own.bottom > bar.top && own.left < bar.right && own.right > bar.left;
    if (overlap && !target.contains(pinned)) scrollBy(0, own.top - bar.bottom - 8);
  }
}));
