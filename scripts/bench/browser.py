"""Chromium, driven over its debugging pipe, for the page's benchmark and its tests."""

import base64
import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

PROGRAM = shutil.which("chromium-headless-shell")
LIMIT_S = 60
# The pages are our own, and the sandbox does not run as root.
FLAGS = ["--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--hide-scrollbars"]
SETTLED = """new Promise((done) => {
    const wait = (frames) => frames ? requestAnimationFrame(() => wait(frames - 1)) : done();
    wait(3);
})"""


class BrowserError(Exception):
    """Chromium refused a command or stopped answering, or a script threw."""


class Browser:
    """One tab. `problems` and `requests` are those of the page that was opened last."""

    def __init__(self, profile: Path) -> None:
        # It wants its pipe on descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", str(PROGRAM), *FLAGS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.unread, self.calls, self.loaded = b"", 0, False
        self.problems: list[str] = []
        self.requests: list[str] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self) -> dict[str, Any]:
        pipe = self.process.stdout
        assert pipe
        while b"\0" not in self.unread:
            ready, _, _ = select.select([pipe], [], [], LIMIT_S)
            more = os.read(pipe.fileno(), 1 << 20) if ready else b""
            if not more:
                raise BrowserError("Chromium does not answer")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        method, facts = message.get("method"), message.get("params", {})
        if method in ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"):
            self.problems.append(json.dumps(facts)[:1000])
        elif method == "Network.requestWillBeSent":
            self.requests.append(facts["request"]["url"])
        self.loaded |= method == "Page.loadEventFired"
        return message

    def call(self, method: str, **facts: Any) -> Any:
        assert self.process.stdin
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": facts, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.calls:
            pass
        if "error" in answer:
            raise BrowserError(f"{method}: {answer['error']}")
        return answer["result"]

    def run(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise BrowserError(f"{script}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def settle(self) -> None:
        """Waits until what the page has asked to draw is drawn."""
        self.run(SETTLED)

    def open(self, page: Path, *, dark: bool = False, width: int = 1280) -> None:
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.problems, self.requests, self.loaded = [], [], False
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.loaded:
            self.receive()
        self.settle()

    def screenshot(self, top: int, height: int) -> bytes:
        clip = {"x": 0, "y": top, "width": self.run("innerWidth"), "height": height, "scale": 1}
        taken = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(taken["data"])
