"""The explorer, as a person uses it."""

import json
import os
import subprocess

from tests.toolchains import program

MARKUP = "<img src=x onerror=alert(1)>"


class Explorer:
    def __init__(self, page):
        self.page = page

    def wait(self):
        """Until no request is pending."""
        self.page.evaluate(
            """() => new Promise((done) => {
              const idle = "body[aria-busy=false]:not(:has([aria-busy=true]))";
              const observer = new MutationObserver(check);
              function check() {
                if (!document.querySelector(idle)) return;
                observer.disconnect();
                done();
              }
              observer.observe(document.body, { subtree: true, attributeFilter: ["aria-busy"] });
              check();
            })"""
        )

    def reset(self):
        self.wait()
        self.call(
            "store.js",
            """(() => {
              module.change({ restrictions: {} });
              document.querySelector("#numbers").value = "";
              const format = document.querySelector("#format");
              format.selectedIndex = 0;
              format.dispatchEvent(new Event("change"));
            })()""",
        )

    def call(self, module, expression, argument=None):
        """The value of an expression in one of the page's `module`s and an `argument`."""
        script = f"""async (argument) => {{
          const module = await import("./explorer/{module}");
          return {expression};
        }}"""
        return self.page.evaluate(script, argument)

    def follow(self, fragment):
        self.page.evaluate(
            """fragment => {
              history.replaceState(null, "", `#${fragment}`);
              dispatchEvent(new Event("hashchange"));
            }""",
            fragment,
        )

    def visit(self, fragment):
        self.follow(fragment)
        self.wait()

    def press(self, selector):
        """A click that does not wait for frames, which are most of the cost of a real one."""
        self.page.dispatch_event(selector, "click")

    def choose(self, name):
        self.press("#family")
        self.page.fill("#search", name)
        self.page.keyboard.press("Enter")

    def paste(self, text):
        self.page.eval_on_selector(
            "#numbers",
            "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')); }",
            text,
        )

    def fit(self, text, button="#fit"):
        self.paste(text)
        self.press(button)
        self.wait()

    def text(self, selector):
        self.wait()
        return self.page.text_content(selector)

    def shows(self, selector):
        self.wait()
        return self.page.is_visible(selector)

    def traces(self, chart):
        self.wait()
        script = "node => node.data.map(({ x, y, z, text, name }) => ({ x, y, z, text, name }))"
        return self.page.eval_on_selector(f"#{chart} .chart", script)

    def statistics(self):
        self.wait()
        terms, texts = (self.page.locator(f"#statistics {tag}") for tag in ("dt", "dd"))
        return dict(zip(terms.all_text_contents(), texts.all_text_contents(), strict=True))

    def rows(self, selector):
        """Each row's cells, by its heading."""
        self.wait()
        script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        rows = self.page.eval_on_selector_all(f"{selector} tr", script)
        return {heading: cells for heading, *cells in rows}

    def run_command(self, **variables):
        program("curl")
        command, environment = self.text("#request pre"), os.environ | variables
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, check=True)
        return json.loads(done.stdout)

    def hold(self, path):
        """Leave the requests to a path without an answer."""
        self.page.route(f"**/v1/{path}", lambda route: None)
