"""Every relative link in the manual leads to a file, and to a heading if it names one."""

import re
import unittest
from urllib.parse import unquote

from manual import read_manual, read_page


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
        self.assertFalse(faults, "\n" + "\n".join(faults))


if __name__ == "__main__":
    unittest.main()
