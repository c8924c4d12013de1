"""What the manual points to exists: files, headings, and the tests of each guarantee."""

import fnmatch
import re
import unittest
from urllib.parse import unquote

from manual import ROOT, read_manual, read_page


def fault_of(page, target):
    name, _, anchor = unquote(target).partition("#")
    path = page.path.parent / name if name else page.path
    if not path.exists():
        return "there is no such file"
    if anchor and (path.suffix != ".md" or anchor not in read_page(path).anchors):
        return "there is no such heading"
    return None


class Links(unittest.TestCase):
    def test_every_relative_link_leads_somewhere(self):
        links = [
            (page, line, target)
            for page in read_manual()
            for line, target in page.links
            if not re.match(r"[a-z]+:", target)
        ]
        self.assertTrue(links)
        faults = [
            f"{page.path}:{line}: {target}: {fault}"
            for page, line, target in links
            if (fault := fault_of(page, target))
        ]
        self.assertEqual(len(faults), 0, "\n" + "\n".join(faults))

    def test_the_guarantees_name_tests_that_exist(self):
        sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.cpp"))
        tests = [".".join(parts) for parts in re.findall(r"\bTEST\w*\((\w+),\s*(\w+)", sources)]
        page = (ROOT / "docs/guarantees.md").read_text(encoding="utf-8")
        patterns = re.findall(r"`(\w+\.\w*\*)`", page)
        self.assertTrue(patterns)
        self.assertEqual([each for each in patterns if not fnmatch.filter(tests, each)], [])


if __name__ == "__main__":
    unittest.main()
