"""Sorts the manual's C, C++ and CUDA blocks into programs and fragments.

A block that defines main() is a *program*, named by a first line such as `// server.cpp`. One that starts
with `// Add to server.cpp` is spliced into that program. A `text` block straight after either is what it
prints. Any other is a *fragment*, which a frame in this directory must include as "PAGE/SECTION", or as
"PAGE/SECTION-2" if it is the second in its section.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

from manual import Block, Page

SUFFIXES = {"c": ".c", "cpp": ".cpp", "cuda": ".cu"}
GAP = "// Later steps go here.\n"

OTHER_LABELS = {"c++", "cc", "cxx", "cu", "h", "hpp"}
LOOKS_LIKE_CODE = re.compile(r"^\s*#include\b|\);$", re.MULTILINE)


def source_of(block: Block) -> str:
    """The block's text, marked so that a compiler's errors name the page."""
    return f'#line {block.line} "{block.page}"\n{block.text}'


@dataclass
class Program:
    block: Block
    steps: list[Block] = field(default_factory=list)
    output: str = ""

    def source(self) -> str:
        before, gap, after = source_of(self.block).partition(GAP)
        if self.steps and not gap:
            raise ValueError(f"{self.steps[0].place}: the program has no line {GAP.strip()!r}")
        resume = f'#line {self.block.line + before.count(chr(10))} "{self.block.page}"\n'
        return "".join([before, "\n", *map(source_of, self.steps), resume, after])


@dataclass
class Samples:
    programs: dict[str, Program] = field(default_factory=dict)
    fragments: dict[str, Block] = field(default_factory=dict)
    mislabelled: list[Block] = field(default_factory=list)

    def add_program(self, name: str, block: Block) -> Program:
        if name in self.programs:
            raise ValueError(f"{block.place}: {self.programs[name].block.place} is called {name} too")
        return self.programs.setdefault(name, Program(block))

    def add_step(self, name: str, block: Block) -> Program:
        if name not in self.programs:
            raise ValueError(f"{block.place}: no program before this is called {name}")
        self.programs[name].steps.append(block)
        return self.programs[name]


def is_mislabelled(block: Block) -> bool:
    if block.language in ("", "text"):
        return LOOKS_LIKE_CODE.search(block.text) is not None
    return block.language.lower() in {*OTHER_LABELS, *SUFFIXES}


def find_samples(pages: list[Page]) -> Samples:
    samples = Samples()
    seen: Counter[str] = Counter()
    for page in pages:
        for block, following in zip_longest(page.blocks, page.blocks[1:]):
            if block.language not in SUFFIXES:
                samples.mislabelled += [block] if is_mislabelled(block) else []
                continue
            if step := re.match(r"// Add to (\w+\.\w+)\n", block.text):
                program = samples.add_step(step[1], block)
            elif re.search(r"^int main\(", block.text, re.MULTILINE):
                named = re.match(r"// (\w+\.\w+)\n", block.text)
                unnamed = f"{page.path.stem}_{block.line}{SUFFIXES[block.language]}"
                program = samples.add_program(named[1] if named else unnamed, block)
            else:
                name = f"{page.path.stem}/{block.section}"
                seen[name] += 1
                samples.fragments[name if seen[name] == 1 else f"{name}-{seen[name]}"] = block
                continue
            if following and following.language == "text" and following.section == block.section:
                program.output += following.text
    return samples
