"""Tells the code in Markdown from its prose."""

import re

# A fenced block, an indented one, or a span. Only a span has the group `span`.
CODE = re.compile(
    r"^[ \t>]*(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?s:.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
    r"|(?<=\n\n)(?:(?: {4}|\t)(?![ \t]*(?:[-*+] |\d+[.)] |```|~~~)).*\n?)+"
    r"|(?<!`)(?P<ticks>`++)(?P<span>(?:.|\n(?![ \t]*(?:\n|```|~~~))){1,2000}?)(?<!`)(?P=ticks)(?!`)",
    re.MULTILINE,
)
