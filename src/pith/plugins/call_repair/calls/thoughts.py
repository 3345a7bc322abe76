"""The marks that models put around their thinking."""

import re

THINK_OPENER = re.compile(
    r"\s*+(?:<(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|◁think▷|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>)"
)
THINK_CLOSER = re.compile(r"</(?:\w{1,12}:)?(?:think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|<channel\|>")
