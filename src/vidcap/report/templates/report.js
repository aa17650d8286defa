const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);

// The switches choose one split and one metric for the whole page.
const chosen = {};

function choose(name, value) {
  chosen[name] = value;
  for (const button of $$(`[data-switch=${name}] button`)) press(button, button.value === value);
  for (const panel of $$(`[data-${name}]`)) {
    panel.hidden = Object.entries(panel.dataset).some(([key, own]) => key in chosen && chosen[key] !== own);
  }
}

for (const group of $$("[data-switch]")) {
  const [name, buttons] = [group.dataset.switch, $$("button", group)];
  const first = buttons.find(({ value }) => value === choices.get(name)) ?? buttons.find(isPressed) ?? buttons[0];
  if (first) choose(name, first.value);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      choose(name, button.value);
      remember(name, button.value);
    });
  }
}

/** Make `group`'s buttons toggle. `changed` gets the pressed ones' values, now and at each click. */
function chips(group, changed) {
  const buttons = $$("button", group);
  const pressed = () => buttons.filter(isPressed).map(({ value }) => value);
  for (const button of buttons) {
    press(button, choices.getAll(group.id).includes(button.value));
    button.addEventListener("click", () => {
      press(button, !isPressed(button));
      changed(pressed());
      remember(group.id, ...pressed());
    });
  }
  changed(pressed());
}

for (const group of $$(".curves")) {
  chips($(".chips", group), (systems) => {
    for (const line of $$("path", group)) {
      line.classList.toggle("faded", systems.length > 0 && !systems.includes(line.dataset.system));
    }
  });
}
