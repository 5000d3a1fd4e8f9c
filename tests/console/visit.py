"""A user at the console, with short forms for what tests do most."""

from pathlib import Path

from playwright.sync_api import expect

AXE = Path(__file__).parents[2] / "console/node_modules/axe-core/axe.min.js"
PATIENCE_MS = 60_000
OUTAGE = "The service is not reachable."
SERIOUS_FINDINGS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((finding) => ["serious", "critical"].includes(finding.impact))
    .map((finding) => `${finding.id}: ${finding.nodes[0].html} ${finding.nodes[0].failureSummary}`)
"""
# Signing in leads to Home, which asks every service and runs the user's charts.
SKIP_HOME = """if (location.hash.startsWith("#token="))
    addEventListener("DOMContentLoaded", () => location.replace("#/nowhere"))
"""


def reads(chart, *legends):
    """What the legend says at each position of a plot, from the left."""
    for at, legend in enumerate(legends):
        chart.locator(".chart").press("ArrowRight" if at else "Home")
        expect(chart.locator(".u-value")).to_have_text(legend)


class Visit:
    def __init__(self, page, url, token, path):
        self.page = page
        self.main = page.get_by_role("main")
        self.errors = []
        self.questions = []
        self.says_yes = True
        self._refusals = []
        self._has_axe = False
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", self._note)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("dialog", self._answer)
        page.add_init_script(SKIP_HOME)
        page.goto(f"{url}/#token={token}" if token else f"{url}/#{path}")
        if token:
            expect(page.get_by_role("heading", level=1)).to_have_text("No such page")
            self.go(path)

    def _answer(self, dialog):
        self.questions.append(dialog.message)
        dialog.accept() if self.says_yes else dialog.dismiss()

    def _note(self, message):
        is_expected = any(f"status of {status}" in message.text for status in self._refusals)
        if message.type == "error" and not is_expected:
            self.errors.append(f"{message.text} {message.location['url']}")

    def expect_refusal(self, status):
        """Chromium logs each reply that is not a success as an error."""
        self._refusals.append(status)

    def mock_outage(self, pattern, **options):
        """One service, or one of its routes, cannot be made to fail on demand."""
        problem = {"code": "service_unavailable", "detail": OUTAGE}
        reply = {"status": 503, "content_type": "application/problem+json", "json": problem}
        self.expect_refusal(503)
        self.page.route(pattern, lambda route: route.fulfill(**reply), **options)

    def before_write(self, pattern, action):
        """Acts as the next such write leaves the page, so that no poll can see the change first."""
        pending = [action]

        def intercept(route):
            if pending and route.request.method != "GET":
                pending.pop()()
            route.continue_()

        self.page.route(pattern, intercept)

    def go(self, path):
        self.page.evaluate("path => { location.hash = path }", path)

    def go_with_clock(self, path):
        """Like `go`, so that `skip_to_poll` can follow."""
        self.page.clock.install()
        self.go(path)

    def skip_to_poll(self):
        self.page.clock.run_for(3000)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).first.click()

    def refuses(self, button):
        """Presses it, answers no, and gives the question."""
        self.says_yes = False
        self.questions.clear()
        with self.page.expect_event("dialog"):  # a save first asks the server what it would lose
            self.press(button)
        self.says_yes = True
        [question] = self.questions
        self.questions.clear()
        return question

    def tab(self, name):
        self.page.get_by_role("tab", name=name).last.click()

    def field(self, label):
        return self.main.get_by_label(label, exact=True).last

    def save(self):
        self.press("Save")
        expect(self.button("Save")).to_have_count(0)
        expect(self.button("Delete")).to_be_enabled()

    def sees(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)

    def sees_cells(self, *texts):
        """All of a result's cells, row by row."""
        cells = self.main.locator(".grid tbody td:not(:first-child, :last-child)")
        expect(cells).to_have_text(list(texts))

    def replace_sql(self, label, sql):
        """Chromium styles text typed over highlighted text, and logs that the policy forbids it."""
        self.field(label).press("Control+a")
        self.field(label).press("Delete")
        self.field(label).fill(sql)

    def run_sql(self, connection, sql):
        self.field("Connection").select_option(connection)
        self.field("SQL").fill(sql)
        self.press("Run")

    def serious_findings(self):
        expect(self.main.locator(".loading")).to_have_count(0)
        if not self._has_axe:
            self.page.evaluate(AXE.read_text())
            self._has_axe = True
        return self.page.evaluate(SERIOUS_FINDINGS)
