"""Counts the cases of every suite that CTest ran, from the JUnit files in one folder."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count_suite(suite: ElementTree.Element, results: Path) -> Counter[str]:
    report = results / f"{suite.get('name')}.xml"
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else [suite]
    counts = Counter(outcome(case) for case in cases)
    # A suite that crashed or could not start has failed, whatever it reported.
    if suite.get("status") != "run" and not counts["failed"]:
        counts["failed"] = 1
    return counts


def describe(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "skipped"))


def main(results: Path) -> int:
    total: Counter[str] = Counter()
    for suite in ElementTree.parse(results / "ctest.xml").iter("testcase"):
        counts = count_suite(suite, results)
        print(f"  {suite.get('name'):<28}{describe(counts)}")
        total += counts
    print(describe(total))
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
