"""The demo's issues, and what the scripted agent does about each."""

from typing import NamedTuple

from tests.world import script

# Stand-ins for the programs that the agents run: what each prints.
PROGRAMS = {
    "pytest": "48 passed",
    "vitest": "Tests  31 passed (31)",
    "psql": "Seq Scan on orders (rows=1204331)",
}
_TESTS = {"api": "pytest tests/", "web": "vitest run"}


class Setback(NamedTuple):
    """A failing test, or with an `answer` a reviewer's remark. `line` is what the agent adds to meet it."""

    words: str
    line: str
    answer: str = ""


class Story(NamedTuple):
    """`line` is what the agent adds to the file at `path`; with none, it only writes a `report`.

    `twist` is a step that comes before the change, and `reply` is the command that answers the agent.
    `setback` befalls the first commit of its pull request, and `after` is the issue that blocks it.
    """

    name: str
    title: str
    path: str
    line: str = ""
    twist: dict | None = None
    reply: tuple[str, ...] = ()
    author: str = "maintainer"
    report: str = ""
    setback: Setback | None = None
    after: int | None = None

    @property
    def project(self):
        return self.name.partition("-")[0]

    @property
    def number(self):
        return int(self.name.partition("-")[2])

    @property
    def body(self):
        return f"See `{self.path}`." + (f" Blocked by #{self.after}." if self.after else "")

    def steps(self):
        steps = [_file_tool("Read", self.path, f"cat {self.path}"), *filter(None, [self.twist])]
        if self.report:
            return [*steps, _write(".fleet/report.md", self.report), script.say(self.report)]
        return [
            *steps,
            *self._change(self.line, self.title),
            _write(".fleet/pr.md", f"{self.title}\n\nChanges `{self.path}`. The tests pass."),
            script.say("The change is committed, and the tests pass."),
            *(self._second_turn() if self.setback else ()),
        ]

    def _second_turn(self):
        _, line, answer = self.setback
        if answer:
            reply = _write(".fleet/reply.md", f"## Thread 1\n{answer}")
            return [*self._change(line, "Meet the review"), reply, script.say(answer)]
        log = _file_tool("Read", ".fleet/ci/", "cat .fleet/ci/*")
        return [log, *self._change(line, "Fix the failing test"), script.say("The failing test is fixed.")]

    def _change(self, line, subject):
        return [
            _write(self.path, line, "Edit"),
            script.bash(_TESTS[self.project]),
            script.bash(f"git commit -am '{subject}'"),
        ]


def _file_tool(name, path, command):
    """The scripted agent runs every tool's `command`, and the daemon shows the path."""
    return script.tool(name, file_path=path, command=f"sleep $DEMO_BEAT; {command}")


def _write(path, text, tool="Write"):
    return _file_tool(tool, path, f"cat >> {path} <<'END'\n{text}\nEND")


STORIES = (
    Story(
        "api-412",
        "Fix pagination on /orders",
        "api/paging.py",
        "offset = (page - 1) * page_size",
        setback=Setback("test_page_zero: OFFSET must not be negative", "offset = max(offset, 0)"),
    ),
    Story("api-389", "Page through /invoices too", "api/billing.py", "rows = paged(invoices)", after=412),
    Story(
        "api-398",
        "Speed up the order search",
        "db/indexes.sql",
        "CREATE INDEX orders_by_customer ON orders (customer_id);",
        twist=script.unsandboxed("psql -f db/explain.sql"),
        reply=("approve",),
    ),
    Story(
        "web-77",
        "Keep the cart after signing in",
        "src/cart.js",
        "onSignIn(mergeGuestCart);",
        setback=Setback(
            "What empties the guest's cart?", "onSignIn(clearGuestCart);", "Nothing did. Signing in now does."
        ),
    ),
    Story(
        "web-64",
        "Add a dark theme",
        "src/theme.js",
        'themes.dark = { background: "#111", text: "#eee" };',
        twist=script.ask("Follow the system theme?", "yes", "no"),
        reply=("message", "yes"),
    ),
    Story(
        "api-405",
        "Invoice dates are a day early",
        "api/invoices.py",
        report="Nothing to change: a duplicate of #371, fixed on main.",
    ),
    Story(
        "web-71",
        "Correct a typo on the checkout page",
        "src/checkout.js",
        'labels.address = "Delivery address";',
        reply=("approve",),
        author="outsider",
    ),
    Story(
        "api-377",
        "Stream the yearly export",
        "api/export.py",
        "rows = cursor.fetchmany(1000)",
        twist=script.crash(137, "out of memory"),
    ),
    Story("api-420", "Answer 429 with Retry-After", "api/limits.py", 'headers["Retry-After"] = str(wait)'),
    Story("web-58", "Label the search box for screen readers", "src/search.js", 'box.ariaLabel = "Search";'),
    Story("web-82", "Load product images lazily", "src/gallery.js", 'image.loading = "lazy";'),
    Story("api-401", "Refuse negative quantities", "api/orders.py", "quantity: PositiveInt"),
)
