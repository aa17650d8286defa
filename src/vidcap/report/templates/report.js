const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);

// The switches choose one split and one metric for the whole page.
const chosen = {};
for (const group of $$("[data-switch]")) {
  const name = group.dataset.switch;
  chosen[name] = $$("button", group).find(isPressed)?.value;
  group.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    chosen[name] = target.value;
    for (const button of $$(`[data-switch=${name}] button`)) press(button, button.value === target.value);
    for (const panel of $$("[data-split]")) {
      panel.hidden = Object.entries(panel.dataset).some(([key, value]) => chosen[key] !== value);
    }
  });
}

/** Make `group`'s buttons toggle, and call `changed` with the values of those that are pressed. */
function chips(group, changed) {
  const buttons = $$("button", group);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      press(button, !isPressed(button));
      changed(buttons.filter(isPressed).map(({ value }) => value));
    });
  }
}

for (const group of $$(".curves")) {
  chips($(".chips", group), (systems) => {
    for (const line of $$("path", group)) {
      line.classList.toggle("faded", systems.length > 0 && !systems.includes(line.dataset.system));
    }
  });
}
