"""The proof refuses every log that does not show the expected traffic."""

import unittest

from proof import NotProven, prove, without_log


def log(*sent: tuple[int, int]) -> str:
    return "".join(
        f"sennit[{pid}]: closed after sending {1 + shm + tcp} messages: self 1, shm {shm}, tcp {tcp}\n"
        for pid, (shm, tcp) in enumerate(sent)
    )


class Proof(unittest.TestCase):
    def test_accepts_the_links_of_the_layout(self) -> None:
        self.assertEqual(prove(log((5, 0), (2, 0)), "shm", 2), "Sennit carried 7 messages on shm")
        prove(log((0, 5), (0, 0)), "tcp", 2)
        prove(log((0, 5), (0, 5)), "mixed", 2)
        prove(log((5, 0), (0, 5), (0, 0)), "mixed", 3)
        prove(log((0, 0)), "shm", 1)

    def test_refuses_a_process_that_did_not_use_sennit(self) -> None:
        self.assertRaises(NotProven, prove, "", "shm", 1)
        self.assertRaises(NotProven, prove, log((5, 0)), "shm", 2)
        self.assertRaises(NotProven, prove, log((5, 0)) * 2, "shm", 2)

    def test_refuses_an_idle_link(self) -> None:
        self.assertRaises(NotProven, prove, log((0, 0), (0, 0)), "shm", 2)
        self.assertRaises(NotProven, prove, log((0, 5), (0, 5), (0, 5)), "mixed", 3)

    def test_refuses_traffic_on_another_link(self) -> None:
        self.assertRaises(NotProven, prove, log((5, 0), (5, 1)), "shm", 2)
        self.assertRaises(NotProven, prove, log((0, 5), (1, 5)), "mixed", 2)

    def test_removes_only_the_log_from_stderr(self) -> None:
        stderr = "before\nsennit[7]: a fact.\n        Its cure.\n Found 1 errors\n"
        self.assertEqual(without_log(stderr), "before\n Found 1 errors\n")


if __name__ == "__main__":
    unittest.main()
