"""What other agents call our tools and their arguments. Models bring those names from their training."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from pith import Json

Schemas = Mapping[str, Json]  # each tool's parameters, by its name

EDITORS = {"strreplaceeditor", "strreplacebasededittool", "texteditor", "fileeditor"}
_TOOLS = {
    "bash": "shell sh run exec execute cmd command terminal console run_command run_cmd run_shell run_bash "
    "run_shell_command shell_command bash_command execute_command exec_command execute_bash execute_shell "
    "execute_shell_command run_terminal_cmd run_terminal_command run_in_terminal local_shell shell_exec",
    "read": "read_file file_read read_text_file view view_file open open_file cat get_file get_file_contents "
    "ls list_dir list_directory list_files",
    "write": "write_file file_write write_to_file write_text_file create create_file create_new_file save_file",
    "edit": "edit_file file_edit str_replace string_replace replace replace_text search_replace search_and_replace "
    "find_and_replace replace_in_file replace_string_in_file multi_edit",
    "glob": "find_files find_file file_search glob_search glob_file_search find_by_name",
    "grep": "grep_search search_files search_file_content search_text ripgrep rg",
    "todo": "todo_write write_todos update_plan",
    "web_fetch": "fetch fetch_url read_url",
    "web_search": "search_web google_web_search",
    "agent": "task subagent",
    "ask": "ask_user ask_user_question ask_followup_question",
}
_ARGUMENTS = {
    "path": "file_path file filename target_file absolute_path relative_path path_to_file file_to_edit "
    "dir directory dir_path directory_path target_directory folder",
    "content": "contents text file_text file_content file_contents data body code new_content",
    "old_string": "old old_str old_text old_content old_code search search_string search_text find original",
    "new_string": "new new_str new_text new_content new_code replace replacement replace_string replace_text "
    "replace_with",
    "replace_all": "all global all_occurrences",
    "command": "cmd commands script code shell_command bash_command command_line input",
    "timeout": "timeout_seconds timeout_sec timeout_secs timeout_s",
    "background": "run_in_background is_background",
    "pattern": "query regex regexp search search_pattern glob_pattern glob",
    "glob": "include file_pattern include_pattern file_glob",
    "ignore_case": "case_insensitive -i",
    "context": "context_lines -C",
    "offset": "start start_line line_start from_line",
    "limit": "lines max_lines num_lines n_lines line_count",
    "task": "prompt",
}
_MARKUP = re.compile(r"</?[\w|｜▁:]+>")


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """So that filePath, file_path and File-Path are one."""
    return re.sub(r"[\W_]+", "", name).lower()


def _folded(table: dict[str, str]) -> dict[str, set[str]]:
    return {name: set(map(fold, others.split())) for name, others in table.items()}


_TOOL_ALIASES, _ARGUMENT_ALIASES = _folded(_TOOLS), _folded(_ARGUMENTS)


def bare(name: str) -> str:
    """A tool's name without the markup that servers leave on it, such as `functions.bash:0<|channel|>`."""
    words = re.sub(r"^(?:\s|<[^<>]{1,40}>|\[TOOL_CALLS\]|<function=|function=|to=|call:|[\"'`])+", "", name[:200])
    found = re.match(r"[\w.:/-]*", words)
    return re.sub(r"(?::\d+|[.:]+)$", "", found[0]) if found else ""


def tool(name: str, tools: Collection[str]) -> str | None:
    """The one tool that a name can mean. A similar spelling is not enough."""
    if name in tools:
        return name
    whole = bare(name)
    last = re.split(r"[.:/]", whole.removesuffix(".call"))[-1]
    core = re.sub(r"^functions_|(?:_tool|Tool|_\d+|commentary|analysis|json)$", "", last)
    halved = core[: len(core) // 2] if core == core[: len(core) // 2] * 2 else ""  # sent in two deltas
    spaced = name if re.fullmatch(r"[\w ]{1,40}", name) else ""
    for word in map(fold, (spaced, whole, last, core, halved)):
        same = [known for known in tools if fold(known) == word]
        meant = same or [known for known in tools if word in _TOOL_ALIASES.get(known, ())]
        if word and len(meant) == 1:
            return meant[0]
    return None


def argument(key: str, parameters: Collection[str]) -> str:
    """The one parameter that a key can mean, or else the key."""
    if key in parameters:
        return key
    word = fold(_MARKUP.sub("", key).removeprefix("parameter="))
    same = [known for known in parameters if fold(known) == word]
    meant = same or [known for known in parameters if word in _ARGUMENT_ALIASES.get(known, ())]
    return meant[0] if len(meant) == 1 else key


def parameters_of(name: str, schemas: Schemas) -> list[str]:
    """A tool's parameters, in order. Empty only if there is no such tool."""
    if known := tool(name, schemas):
        return list(schemas[known].get("properties") or [""])
    return ["command"] if fold(name) in EDITORS else []
