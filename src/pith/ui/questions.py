"""Turning typed words into the answer to a question, the same way in each front end."""

import getpass
import shutil
import sys
import termios
import textwrap

from msgspec.structs import replace

from pith import Answer, Question
from pith.models import SecretQuestion
from pith.ui.lines import visible


class Pick(Question):
    """A question whose options are a list to search, such as the sessions."""


def with_all_options(question: Question) -> Question:
    """As a person is shown it."""
    return replace(question, options=question.options + question.more_options, more_options=())


def named_option(question: Question, words: str) -> str | None:
    """The option that the words name: by number, in full, by first word, or as y, a or n."""
    words, options = words.strip().lower(), question.options
    for number, option in enumerate(options, 1):
        if words in (str(number), option.lower()):
            return option
    word = {"y": "yes", "a": "always", "n": "no"}.get(words, words)
    matches = [option for option in options if option.lower().replace(",", " ").split()[:1] == [word]]
    # Of several ways to say yes, the first is the most careful.
    return matches[0] if len(matches) == 1 or (matches and word in ("yes", "no")) else None


def matching(options: tuple[str, ...], words: str) -> list[str]:
    """The options that hold every one of the words."""
    wanted = words.lower().split()
    return [option for option in options if all(word in option.lower() for word in wanted)]


def interpret(question: Question, words: str) -> Answer:
    if option := named_option(question, words):
        return Answer(option)
    if isinstance(question, Pick) and words.strip() and len(found := matching(question.options, words)) == 1:
        return Answer(found[0])
    return Answer(text=words.strip())


def as_lines(question: Question) -> str:
    """A question for a terminal that only prints. It ends where the answer is typed."""
    menu = [f"  {number}. {option}" for number, option in enumerate(question.options, 1)]
    prompt = "Choose, or say what to do instead: " if question.call else "Your choice: " if menu else "Your answer: "
    width = max(shutil.get_terminal_size().columns - 1, 20)
    text = "\n".join(textwrap.fill(line, width, break_long_words=False) for line in question.text.split("\n"))
    detail = f"{question.detail.rstrip()}\n\n" if question.detail else ""
    return visible("\n" + detail + "\n".join([text, *menu, prompt]))


def drop_typed_keys() -> None:
    """What was typed before a question is no answer to it."""
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def ask_before_start(question: Question) -> Answer | None:
    """For `on_setup`. It blocks, as there is no event loop yet. Piped input is tasks, never an answer."""
    if not sys.stdin.isatty():
        return None
    drop_typed_keys()
    try:
        return _read_answer(question)
    except EOFError:
        print()
        return None
    except KeyboardInterrupt:
        print()  # or the shell's prompt would follow the question on its line
        raise


def _read_answer(question: Question) -> Answer:
    if isinstance(question, SecretQuestion):
        return Answer(text=getpass.getpass(as_lines(question)))
    print(as_lines(question), end="", flush=True)
    while line := sys.stdin.readline():
        if line.strip() or not question.options:
            return interpret(question, line)
        print(f"Type a number from 1 to {len(question.options)}: ", end="", flush=True)
    raise EOFError
