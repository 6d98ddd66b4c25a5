"""Checks the page in a browser with axe-core's rules for WCAG 2.2 AA."""

from axe_playwright_python.sync_playwright import Axe

AXE = Axe()
TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
# A rule has one impact, so the rules that can't give a serious violation need not run.
RUN_SERIOUS_RULES = """async (tags) => {
    const isSerious = (rule) => ["serious", "critical"].includes(axe.utils.getRule(rule.ruleId).impact);
    const isOn = (rule) => !rule.tags.includes("experimental") && !rule.tags.includes("deprecated");
    const runOnly = axe.getRules(tags).filter(isOn).filter(isSerious).map((rule) => rule.ruleId);
    return (await axe.run({runOnly, resultTypes: ["violations"]})).violations;
}"""


def faults(page):
    if page.evaluate("typeof axe") == "undefined":
        page.evaluate(AXE.axe_script)
    found = [
        (violation["id"], node["target"])
        for violation in page.evaluate(RUN_SERIOUS_RULES, TAGS)
        for node in violation["nodes"]
    ]
    return found + (
        ["wider than the screen"] if page.evaluate("document.documentElement.scrollWidth > innerWidth") else []
    )


def faults_in_both_looks(page):
    found = []
    for theme, width in (("dark", 375), ("light", 1280)):
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        page.set_viewport_size({"width": width, "height": 800})
        found += [(theme, fault) for fault in faults(page)]
    return found
