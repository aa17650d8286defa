"""What a reader does on any page."""

_IN_SIGHT = """async () => {
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  const focus = document.activeElement, { left, right, top } = focus.getBoundingClientRect();
  const uppermost = document.elementFromPoint((left + right) / 2, top + 3);
  return focus !== document.body && focus.contains(uppermost);
}"""


def focus_is_in_sight(page):
    return page.evaluate(_IN_SIGHT)


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def leave_and_return(page, how):
    if how == "reload":
        page.reload()
    else:
        # Or a browser may keep the page alive, in which case there is nothing to restore.
        page.evaluate("addEventListener('unload', () => {})")
        page.goto("about:blank")
        page.go_back()
