"""The programs that only read, and the arguments with which each would write or run something after all."""

import re
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

LISTED = "\0"  # stands for file names that another command in the script prints


class ReadSet(Struct):
    """What a read-only command looks at, as its arguments name it."""

    cwd: Path = Path()  # where the paths start
    names: list[str] = []  # only listed or measured
    files: list[str] = []  # their content is shown
    trees: list[str] = []  # the content of all that is under them is shown
    skips_ignored: bool = False  # in trees: what .gitignore names, and dot files
    only: list[str] = []  # in trees: patterns for the files that count
    follows_links: bool = False
    splits_names: bool = False  # it is given the names in the trees, cut at any space
    history: bool = False  # it shows the content of files in git
    prints_names: bool = False


class Usage(NamedTuple):
    shows_content: bool = True
    banned_letters: str = ""
    banned_names: tuple[str, ...] = ()


# They open no file, whatever their arguments.
TAKE_NO_FILES = {"echo", "true", "false", ":", "pwd", "whoami", "id", "uname", "arch", "nproc", "printenv"}
TAKE_NO_FILES |= {"basename", "dirname", "seq", "tr", "expr", "which", "type"}
BUILT_IN = {"echo", "true", "false", ":", "pwd", "type", "cd", "printf", "test", "[", "command"}
_PLAIN = "cat head tail nl rev cut paste comm cmp column fold expand od hexdump strings join"
_SUMS = "md5sum sha1sum sha256sum sha512sum shasum cksum"
_USAGES = {
    **dict.fromkeys(_PLAIN.split(), Usage()),
    **dict.fromkeys(_SUMS.split(), Usage(True, "c", ("check",))),
    **dict.fromkeys(("stat", "realpath", "readlink"), Usage(False)),
    **dict.fromkeys(("test", "["), Usage(False, "v")),  # -v runs a substitution in an array's index
    "tail": Usage(True, "fF", ("follow",)),
    "base64": Usage(True, "o", ("output",)),
    "wc": Usage(False, "", ("files0-from",)),
    "ls": Usage(False, "L", ("dereference",)),
    "du": Usage(False, "L", ("dereference", "files0-from")),
    "tree": Usage(False, "oRl", ("fromfile", "fromtabfile", "hintro", "houtro")),
    "file": Usage(False, "CfzZ", ("compile", "files-from", "uncompress")),
    "sort": Usage(True, "oT", ("output", "compress-program", "temporary-directory", "files0-from")),
    "uniq": Usage(),
    "xxd": Usage(True, "r"),
    "diff": Usage(True, "l", ("paginate",)),
    "jq": Usage(True, "fL", ("from-file", "library-path", "run-tests")),
}
_DEFAULT_TO_CWD = {"ls", "du", "tree"}
_PRINT_VERSIONS = {"python", "python3", "node", "git", "gcc", "clang", "make", "cmake", "ruby", "rg", "bash"}
_FIND_BANNED = r"-(delete|execdir|ok|okdir|fprint0?|fprintf|fls|L|follow|files0-from)"
# Options whose value is a separate word, so that it is not taken for the pattern or a path.
_SEARCH_VALUES = {"grep": "ABCDdefm", "rg": "ABCEMTdefgjmrt"}
_SEARCH_LONG_VALUES = (
    r"--(regexp|file|max-count|(after-|before-)?context|include|exclude(-dir|-from)?|i?glob|type(-not)?|max-depth"
    r"|replace|sortr?|max-columns|ignore-file)"
)
_RG_UNRESTRICTED = r"-\w*[ug.]|--(no-ignore|hidden|unrestricted|i?glob)"
_SED_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\n[]|\\.|\[[^]/[\\\n]+\])*/I?)"
_SED_FIELD = r"(?:(?!\1)[^\\\n[]|\\.|\[(?:(?!\1)[^]\\\n[]|\[:\w+:\]|\\(?!\1)[^][\n])+\])*"
_SED_REPLACE = rf"s([/|#,@:]){_SED_FIELD}\1(?:(?!\1)[^\\\n]|\\.)*\1[gpiI\d]*(?![^;\s}}])"
_SED_STEP = rf"(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? *!? *(?:[pdq=ln{{}}]|{_SED_REPLACE})"


def read_set(name: str, arguments: list[str]) -> ReadSet | None:
    """None, unless the command surely only reads."""
    if name in TAKE_NO_FILES or (name in _PRINT_VERSIONS and arguments in (["--version"], ["-V"])):
        return ReadSet()
    if name in ("grep", "egrep", "fgrep", "rg"):
        return _search("rg" if name == "rg" else "grep", arguments)
    if name in _USAGES:
        return _by_usage(name, arguments)
    if name in ("sed", "awk"):
        return _sed_or_awk(name, arguments)
    if name == "find":
        return _find(arguments)
    harmless = {
        "env": not arguments,
        "command": arguments[:1] in (["-v"], ["-V"]),
        "date": all(re.match(r"\+|-u$|-I\w*$|-R$", word) for word in arguments),
        "printf": bool(arguments) and not re.search(r"^-|%[^a-zA-Z%]*[hjlLtz]*n|\0", arguments[0]),
    }
    return ReadSet() if harmless.get(name) else None


def has_option(arguments: list[str], letters: str, names: tuple[str, ...] = ()) -> bool:
    """Also inside a bundle such as -ro, and cut short such as --out. Even after `--`, which may be a value."""
    for word in arguments:
        given = word[2:].partition("=")[0]
        if word.startswith("--"):
            if given and any(name.startswith(given) for name in names):
                return True
        elif word.startswith("-") and set(word[1:]) & set(letters):
            return True
    return False


def possible_paths(arguments: list[str]) -> list[str]:
    """Each word, and each value that is joined to an option."""
    found = list(arguments)
    for word in arguments:
        if word.startswith("--"):
            found.append(word.partition("=")[2])
        elif word.startswith("-") and (bundle := re.match(r"-[A-Za-z0-9]+", word)):
            found += [word[at:] for at in range(2, min(bundle.end(), 20) + 1)]
    return [word for word in found if word]


def _by_usage(name: str, arguments: list[str]) -> ReadSet | None:
    usage = _USAGES[name]
    if has_option(arguments, usage.banned_letters, usage.banned_names):
        return None
    operands = [word for word in arguments if word == "-" or not word.startswith("-")]
    if name in ("uniq", "xxd"):  # a second file is written to
        places = [at for at, word in enumerate(arguments) if word in operands and not _is_count(arguments, at)]
        if LISTED in arguments or "--" in arguments or places not in ([], [len(arguments) - 1]):
            return None
    if name == "jq" and any(re.search(r"\b(import|include)\b", word) for word in arguments):
        return None
    paths = possible_paths(arguments)
    if name == "diff":
        return ReadSet(trees=paths, follows_links=True)
    if usage.shows_content:
        return ReadSet(files=paths)
    bare_listing = name == "ls" and all(word in operands or word == "-1" for word in arguments)
    return ReadSet(names=[*paths, "."] if name in _DEFAULT_TO_CWD else paths, prints_names=bare_listing)


def _is_count(arguments: list[str], at: int) -> bool:
    return at > 0 and arguments[at].isdigit() and arguments[at - 1] in ("-l", "-s", "-f", "-w", "-g")


def _search(name: str, arguments: list[str]) -> ReadSet | None:
    if name == "rg" and has_option(arguments, "z", ("pre", "hostname-bin", "search-zip")):
        return None
    options, values, operands = _split_arguments(arguments, _SEARCH_VALUES[name])
    names_only = has_option(options, "l", ("files-with-matches",)) or "--files" in options
    if not has_option(options, "ef", ("regexp", "file")) and "--files" not in options:
        operands = operands[1:]
    found = ReadSet(files=possible_paths(arguments if LISTED in arguments else options + values) + operands)
    found.prints_names = names_only and all(re.fullmatch(r"-[rlniEFw]+|--(files|include).*", word) for word in options)
    if name == "rg":
        found.skips_ignored = not any(re.match(_RG_UNRESTRICTED, word) for word in options)
        found.follows_links = has_option(options, "L", ("follow",))
    elif has_option(options, "rRd", ("recursive", "dereference-recursive", "directories")):
        if not has_option(options, "", ("exclude",)):  # after one, what matches no pattern is searched too
            found.only = [word.removeprefix("--include=") for word in options if word.startswith("--include=")]
        found.follows_links = has_option(options, "RS", ("dereference-recursive",))
    else:
        return found
    if "--files" in options:
        found.names = operands or ["."]
    else:
        found.trees = operands or ["."]
    return found


def _split_arguments(arguments: list[str], valued_letters: str) -> tuple[list[str], list[str], list[str]]:
    """Options, their values, and operands."""
    options: list[str] = []
    values: list[str] = []
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        bundle = re.fullmatch(rf"(-[^-{valued_letters}]*[{valued_letters}])(.*)", word, re.S)
        if word == "--":
            operands += words
        elif bundle or re.fullmatch(_SEARCH_LONG_VALUES, word):
            options.append(bundle[1] if bundle else word)
            values.append((bundle and bundle[2]) or next(words, ""))
        else:
            (options if word.startswith("-") and word != "-" else operands).append(word)
    return options, values, operands


def _sed_or_awk(name: str, arguments: list[str]) -> ReadSet | None:
    """sed and awk, whose own programs can write and run."""
    options, values, operands = _split_arguments(arguments, "e" if name == "sed" else "Fv")
    known = r"-[nErsz]*e?|--quiet" if name == "sed" else r"-[Fv]"
    if not all(re.fullmatch(known, option) for option in options):
        return None
    programs, files = (values, operands) if name == "sed" and values else (operands[:1], operands[1:])
    for program in programs or [LISTED]:
        if name == "sed":
            unsafe = not _sed_only_prints(program)
        else:
            unsafe = bool(re.search(r"system|getline|ARG[CV]|SYMTAB|@|\\\n|(?<!\|)\|(?!\|)|print.*>", program, re.S))
        if unsafe or LISTED in program:
            return None
    return ReadSet(files=files)


def _sed_only_prints(program: str) -> bool:
    step = re.compile(rf"[;\s]+|{_SED_STEP}")
    at = 0
    while at < len(program) and (match := step.match(program, at)):
        at = match.end()
    return at == len(program)


def _find(arguments: list[str]) -> ReadSet | None:
    """Without its -exec clauses, which are judged as commands."""
    if LISTED in arguments or any(re.fullmatch(_FIND_BANNED + "|-exec", word) for word in arguments):
        return None
    patterns = {at + 1 for at, word in enumerate(arguments) if re.fullmatch(r"-i?(name|path|regex)", word)}
    paths = [word for at, word in enumerate(arguments) if at not in patterns]
    if not arguments or arguments[0].startswith(("-", "(", "!")):
        paths.append(".")
    return ReadSet(names=paths, prints_names=not {"-printf", "-ls"} & set(arguments))
