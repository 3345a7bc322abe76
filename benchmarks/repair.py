"""The time that repair takes to read a reply, for ordinary text and for text made to be slow."""

import json
import time

from pith.plugins.call_repair.extract import CallExtractor

TEXT = {"type": "string"}
SCHEMAS = {"write": {"properties": {"path": TEXT, "content": TEXT}, "required": ["path", "content"]}}
OPEN_STRING = '<tool_call>{"name": "write", "arguments": {"path": "a", "content": "'
CODE = 'def greet(who):\n    print(f"hi {who}", [1, 2])\n'


def filled(unit, size):
    return unit * (size // len(unit))


REPLIES = {
    "prose": lambda size: filled("It works (see `a[0]`), as the tests show. ", size),
    "one JSON call": lambda size: OPEN_STRING + json.dumps(filled(CODE, size))[1:] + "}}</tool_call>",
    "one XML call": lambda size: f"<function=write><parameter=content>\n{filled(CODE, size)}</parameter></function>",
    "stray quotes": lambda size: OPEN_STRING + filled('"x" ', size),
    "bare openers": lambda size: filled("<tool_call> a ", size),
    "broken calls": lambda size: filled("For example <tool_call>{@</tool_call> ", size),
    "open fences": lambda size: filled("```json\n{\n```\n", size),
    "unclosed tags": lambda size: filled("<function=write> a ", size),
}


def main():
    extractor = CallExtractor(SCHEMAS)
    print(f"{'':16}{'10 kB':>10}{'100 kB':>10}{'1 MB':>10}   (ms of processor time)")
    for name, make in REPLIES.items():
        times = []
        for text in map(make, (10_000, 100_000, 1_000_000)):
            start = time.process_time()
            extractor.in_text(text)
            times.append(1000 * (time.process_time() - start))
        print(f"{name:16}" + "".join(f"{ms:10.1f}" for ms in times))


if __name__ == "__main__":
    main()
