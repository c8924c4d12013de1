"""`sennit bench` reads saved results, writes its reports safely, and explains what it refuses."""

import json
import unittest
from pathlib import Path
from xml.etree import ElementTree

from command import BAD_INPUT, SENNIT, CommandTest

# Saved results must open in every later release, so this file never changes.
SAMPLE = Path(__file__).resolve().with_name("format-1.json")


class Reporting(CommandTest):
    def save(self, text: str) -> str:
        (self.scratch / "given.json").write_bytes(text.encode())
        return "given.json"

    def page_of(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.succeeds(self.start("--from", path, "--html", "-")))

    def test_format_1_opens_with_its_figures(self) -> None:
        rows = [line.split() for line in self.succeeds(self.start("--from", str(SAMPLE))).splitlines()]
        self.assertIn(["64", "KiB", "3792", "8080", "11940", "0.450"], rows)
        self.assertIn(["10000", "82.2"], rows)
        again = self.succeeds(self.start("--from", str(SAMPLE), "--json", "-"))
        self.assertEqual(json.loads(again)["series"], json.loads(SAMPLE.read_text())["series"])

    def test_a_bom_crlf_and_unknown_members_change_nothing(self) -> None:
        edited = "\ufeff" + SAMPLE.read_text().replace("{", '{"later": [1],').replace("\n", "\r\n")
        expected = self.succeeds(self.start("--from", str(SAMPLE)))
        self.assertEqual(self.succeeds(self.start("--from", self.save(edited))), expected)

    def test_a_bad_file_is_refused_with_its_cause(self) -> None:
        text = SAMPLE.read_text()
        good = json.loads(text)

        def with_points(*points: tuple[int, list[object]]) -> str:
            series = {**good["series"][1], "points": [{"at": at, "values": values} for at, values in points]}
            return json.dumps({**good, "series": [series]})

        for content, message in (
            ("", "damaged"),
            (text[: len(text) // 2], "damaged"),
            ("[1]", "not from"),
            (json.dumps({**good, "version": 2, "series": None}), "newer Sennit"),
            (text.replace('"link"', '"lynx"'), "'link' not found"),
            (with_points(), "'rate' has"),
            (with_points((8, [])), "'rate' has"),
            (with_points((8, [-1])), "'rate' has"),
            (with_points((-8, [1])), "'rate' has"),
            (with_points((8, [1]), (4, [1])), "'rate' has"),
            (with_points((8, ["fast"])), "must be number"),
        ):
            with self.subTest(content[-60:]):
                self.fails(self.start("--from", self.save(content)), BAD_INPUT, message)
        self.fails(self.start("--from", "absent.json"), BAD_INPUT, "No such file")
        self.fails(self.start("--from", "."), BAD_INPUT, "directory")

    def test_the_page_plots_every_figure(self) -> None:
        page = self.page_of(str(SAMPLE))
        plotted = [len(svg.findall("circle")) for svg in page.iter("svg")]
        saved = json.loads(SAMPLE.read_text())["series"]
        self.assertEqual(plotted, [len(series["points"]) * len(series["columns"]) for series in saved])
        for dot in page.iter("circle"):
            self.assertTrue(0 < float(dot.attrib["cx"]) < 520 and 0 < float(dot.attrib["cy"]) < 300)
        self.assertEqual(
            {name for element in page.iter() for name in element.attrib} & {"href", "src"}, set()
        )

    def test_text_stays_text(self) -> None:
        markup = "</title></svg></pre><script a='1' b=\"2\">&amp; é"
        text = markup + "\x1b[2J"
        results = json.loads(SAMPLE.read_text())
        results.update(sennit=text, date=text, link=text, hosts=[text, text], notes=[text])
        results["series"][1].update(name=text, description=text, axis=text, unit=text, columns=[text])
        path = self.save(json.dumps(results))
        page = self.page_of(path)
        self.assertEqual(list(page.iter("script")), [])
        self.assertIn(markup + "?[2J", [heading.text for heading in page.iter("h2")])
        self.assertNotIn("\x1b", self.succeeds(self.start("--from", path)))

    def test_a_report_replaces_a_file_through_its_link_and_keeps_its_mode(self) -> None:
        page = self.scratch / "page.html"
        page.touch(0o600)
        (self.scratch / "latest").symlink_to(page.name)
        self.succeeds(self.start("--from", str(SAMPLE), "--html", "latest"))
        self.assertIn("<svg", page.read_text(encoding="utf-8"))
        self.assertEqual(page.stat().st_mode & 0o777, 0o600)
        self.assertEqual(sorted(file.name for file in self.scratch.iterdir()), ["latest", "page.html"])

    def test_a_failed_write_keeps_the_old_file(self) -> None:
        old = self.save("earlier results")
        small_disk = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh"]
        self.fails(
            self.start("--from", str(SAMPLE), "--json", old, under=small_disk), BAD_INPUT, "cannot write"
        )
        self.assertEqual([file.read_text() for file in self.scratch.iterdir()], ["earlier results"])

    def test_mistakes_are_refused_before_measuring(self) -> None:
        for arguments, message in (
            (["--json", "absent/run.json"], "cannot write absent/run.json"),
            (["--html", "."], "directory"),
            (["--json", ""], "empty"),
            (["--json", "run", "--html", "./run"], "overwrite"),
            (["--from", "run", "--html", "run"], "overwrite"),
            (["--sizes", "64q"], "cannot read '64q'"),
            (["--sizes=-1"], "cannot read"),
            (["--sizes", "1,024"], "thousands"),
            (["--sizes", "1.5"], "whole"),
            (["--sizes", "0"], "between 1 and"),
            (["--sizes", "1G"], "between 1 and 268435456"),
            (["--sizes", " ".join(map(str, range(1, 66)))], "1 to 64 values"),
            (["--senders", "65"], "between 1 and 64"),
            (["--depths", "2M"], "between 1 and 1000000"),
            (["--seconds", "nan"], "--seconds"),
            (["--cases", "latncy"], "Choose from latency"),
            (["--connect", "127.0.0.1"], "host:port"),
            (["--listen", "127.0.0.1:0", "--sizes", "8"], "the side that connects"),
            (["--from", "run", "--seconds", "1"], "nothing is measured"),
            (["--fast"], "--fast"),
        ):
            with self.subTest(arguments):
                self.assertNotIn("Measuring", self.fails(self.start(*arguments), BAD_INPUT, message))
        self.fails(self.start(SENNIT_LINKS="pigeon"), BAD_INPUT, "SENNIT_LINKS")
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_the_command_introduces_itself(self) -> None:
        self.assertRegex(self.succeeds(self.spawn(SENNIT, "--version")), r"^sennit \d+\.\d+\.\d+\n$")
        self.assertIn("Examples:", self.succeeds(self.start("--help")))
        self.fails(self.spawn(SENNIT), BAD_INPUT, "sennit doctor")


if __name__ == "__main__":
    unittest.main()
