"""What a reader does on a page, through WebDriver, which Chromium, Firefox and WebKit all speak."""

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

PHONE = 390, 660
# Put at the top of a page. WebDriver itself reports no errors, and WebKit's keeps no downloads.
WATCHER = """<script id="watcher">
window.faults = [];
addEventListener("error", ({ message }) => faults.push(message));
addEventListener("unhandledrejection", ({ reason }) => faults.push(`${reason}`));
addEventListener("securitypolicyviolation", (e) => faults.push(`Blocked ${e.blockedURI}`));
URL.createObjectURL = (blob) => (window.blob = blob) && "blob:";
HTMLAnchorElement.prototype.click = async function () {
  window.downloaded = [this.download, await blob.text()];
};
document.currentScript.remove();
</script>"""
_LOADED = "window.faults && document.readyState === 'complete'"
_IN_SIGHT = """
const focus = document.activeElement, { left, right, top } = focus.getBoundingClientRect();
const uppermost = document.elementFromPoint((left + right) / 2, top + 3);
return focus !== document.body && focus.contains(uppermost);
"""
_TEXTS = """
return [...document.querySelectorAll(arguments[0])]
  .filter((each) => each.checkVisibility())
  .map((each) => each.innerText.trim().replace(/\\s+/g, " "));
"""


class Page:
    def __init__(self, driver, path, phone=None):
        """`phone` is a width and a height. No window can be so narrow, so a frame stands in."""
        self.driver, self.faults = driver, []
        text = path.read_text("utf-8").replace(WATCHER, "")
        path.write_text(text.replace("<head>", f"<head>{WATCHER}", 1), "utf-8")
        if phone:
            frame = f'<iframe src="{path.as_uri()}" width={phone[0]} height={phone[1]}>'
            (path := path.with_name("phone.html")).write_text(frame)
        driver.get(path.as_uri())
        if phone:
            driver.switch_to.frame(0)
        self.until(_LOADED)

    def js(self, expression, *arguments):
        """The expression has `$`, for the first element that matches."""
        start = "const $ = (selector) => document.querySelector(selector); return"
        return self.driver.execute_script(f"{start} {expression}", *arguments)

    def until(self, condition):
        """A function, or an expression in the page. Gives its first true value."""
        check = (
            (lambda _: self.js(condition)) if isinstance(condition, str) else lambda _: condition()
        )
        return WebDriverWait(self.driver, 60, 0.02).until(check, f"never: {condition}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector, index=0):
        """Brought to the middle of the window, where nothing is pinned."""
        element = self.all(selector)[index]
        self.js("arguments[0].scrollIntoView({ block: 'center', behavior: 'instant' })", element)
        return element

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.driver.execute_script(_TEXTS, selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def value(self, selector):
        return self.js("$(arguments[0]).value", selector)

    def click(self, selector, index=0):
        self.one(selector, index).click()

    def focus(self, selector, index=0):
        self.js("arguments[0].focus()", self.one(selector, index))

    def hover(self, selector, index=0):
        """Until the page agrees: it may shift as its pictures load."""

        def arrives():
            element = self.one(selector, index)
            ActionChains(self.driver, 0).move_to_element(element).move_by_offset(1, 0).perform()
            return self.js("arguments[0].matches(':hover')", element)

        self.until(arrives)

    def fill(self, selector, text):
        """As pasting would."""
        self.click(selector)
        self.js("$(arguments[0]).select()", selector)
        self.js("document.execCommand('insertText', false, arguments[0])", text)

    def select(self, selector, value):
        Select(self.one(selector)).select_by_value(value)

    def press(self, key, shift=False):
        actions = ActionChains(self.driver, 0)
        if shift:
            actions.key_down(Keys.SHIFT).send_keys(key).key_up(Keys.SHIFT).perform()
        else:
            actions.send_keys(key).perform()

    def is_disabled(self, selector):
        return self.js("$(arguments[0]).matches('[aria-disabled=true], :disabled')", selector)

    def is_in_view(self, selector):
        box = self.js("$(arguments[0]).getBoundingClientRect().toJSON()", selector)
        return -1 <= box["top"] < box["bottom"] <= self.js("innerHeight") + 1

    def focus_is_in_sight(self):
        self.js("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return self.driver.execute_script(_IN_SIGHT)

    def fits_its_window(self):
        return self.js("document.documentElement.scrollWidth <= innerWidth")

    def leave_and_return(self, how):
        self.collect_faults()
        if how == "reload":
            self.js("window.faults = null")
            self.driver.refresh()
        else:
            self.js("addEventListener('unload', () => {})")  # Or the page may be kept alive.
            self.driver.get("about:blank")
            self.driver.back()
        self.until(_LOADED)

    def collect_faults(self):
        self.faults += self.js("faults.splice(0)")
        return self.faults
