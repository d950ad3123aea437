"""Drive the system's Chromium and Firefox alike, with a real pointer and keys."""

import base64
import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading

import pytest

BROWSERS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
HEIGHT = 900


class Browser:
    def click(self, selector, at=(0.5, 0.5)):
        self.click_at(
            *self.js(f"""(e => {{
            e.scrollIntoView({{block: "center"}});
            const box = e.getBoundingClientRect();
            return [box.left + {at[0]} * box.width, box.top + {at[1]} * box.height];
        }})(document.querySelector({selector!r}))""")
        )

    def choose(self, selector, text):
        self.js(f"""(e => {{
            e.selectedIndex = [...e.options].findIndex(option => option.text === {text!r});
            e.dispatchEvent(new Event("change"));
        }})(document.querySelector({selector!r}))""")


class Chromium(Browser):
    def __init__(self, page):
        self.page, self.js, self.screenshot = page, page.evaluate, page.screenshot
        self.click_at = page.mouse.click

    def open(self, path, width):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})
        self.page.goto(path.as_uri())

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)


class Firefox(Browser):
    """Through WebDriver BiDi, since Playwright drives only its own build."""

    def __init__(self, socket):
        self.socket, self.numbers = socket, itertools.count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (reply := json.loads(self.socket.recv(60))).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, path, width):
        size = {"width": width, "height": HEIGHT}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        self.send(
            "browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete"
        )

    def js(self, code):
        code = f"Promise.resolve({code}).then(value => JSON.stringify(value ?? null))"
        done = self.send(
            "script.evaluate", expression=code, target={"context": self.context}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def act(self, kind, actions):
        self.send(
            "input.performActions",
            context=self.context,
            actions=[{"type": kind, "id": kind, "actions": actions}],
        )

    def click_at(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])

    def press(self, *keys):
        values = ({"ArrowRight": "\ue014"}.get(key, key) for key in keys)
        self.act(
            "key", [{"type": kind, "value": v} for v in values for kind in ("keyDown", "keyUp")]
        )

    def screenshot(self):
        return base64.b64decode(
            self.send("browsingContext.captureScreenshot", context=self.context)["data"]
        )


@contextlib.contextmanager
def started(name):
    program = next(filter(None, map(shutil.which, BROWSERS[name])), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    if name == "chromium":
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            yield Chromium(playwright.chromium.launch(executable_path=program).new_page())
        return
    from websockets.sync.client import connect

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        line = [
            program,
            "--headless",
            "--offline",
            "--profile",
            profile,
            "--remote-debugging-port",
            "0",
        ]
        with subprocess.Popen(
            line,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"HOME": profile},
        ) as process:
            try:
                address = next(
                    found[0] for text in process.stdout if (found := re.search(r"ws://\S+", text))
                )
                threading.Thread(
                    target=process.stdout.read, daemon=True
                ).start()  # or it would fill
                with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                    yield Firefox(socket)
            finally:
                process.terminate()
