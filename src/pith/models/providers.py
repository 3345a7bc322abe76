"""The only list of providers, and how each one differs. A plug-in adds others with `Plugin(providers=...)`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal
from urllib.parse import urlsplit

from pith.core.messages import Json, Value
from pith.models import effort

# What local servers take, and hosted ones refuse.
_LOCAL_ONLY = ("top_k", "min_p", "typical_p", "repeat_penalty", "repetition_penalty", "repeat_last_n")


class Provider(Value):
    """A hosted API. Its models are named `NAME/MODEL`."""

    name: str
    url: str
    api: Literal["chat", "responses", "anthropic", "ollama"] = "chat"
    key_variables: Sequence[str] = ()  # the environment variables that may hold its key
    default_model: str = ""
    window: int = 128_000  # until the model's own is learned

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+", self.name) or not re.match(r"https?://", self.url):
            raise ValueError('A provider needs a name and a URL, as in Provider("acme", "https://acme.example/v1").')
        if isinstance(self.key_variables, str) or self.api not in ("chat", "responses", "anthropic", "ollama"):
            raise ValueError("A provider's key_variables is a list, and its api chat, responses, anthropic or ollama.")


class BuiltinProvider(Provider):
    """Adds what pith knows of a provider's peculiarities, which is not public."""

    url: str = ""  # empty for a server that people run themselves
    key_prefix: str = ""  # if its keys can be recognised
    exclusive: str = ""  # a pattern for the names that nobody else serves
    priced_as: str = ""  # its id in genai-prices
    rejects: tuple[str, ...] = ()  # sampling keys
    renames: Mapping[str, str] = {}
    call_id: str = r"[\w.:-]{1,64}"

    # Chat Completions only
    think: Callable[[str | int], Json] = effort.generic
    output_field: str = "max_tokens"
    extra: Json = {}
    needs_reasoning: bool = False  # `reasoning_content` on every message that has calls
    needs_signatures: bool = False  # Gemini's, on every step's first call
    images_in_results: bool = False  # else they follow in a user message

    def __post_init__(self) -> None:
        pass


BUILTIN = (
    BuiltinProvider(
        "anthropic",
        "https://api.anthropic.com/v1",
        "anthropic",
        key_variables=("ANTHROPIC_API_KEY",),
        key_prefix="sk-ant-",
        default_model="claude-sonnet-5-5",
        window=200_000,
        exclusive=r"claude-",
        priced_as="anthropic",
        rejects=(*_LOCAL_ONLY, "temperature", "top_p", "presence_penalty", "frequency_penalty", "seed"),
        renames={"stop": "stop_sequences"},
    ),
    BuiltinProvider(
        "openai",
        "https://api.openai.com/v1",
        "responses",
        key_variables=("OPENAI_API_KEY",),
        key_prefix="sk-proj-",
        default_model="gpt-6.2-sol",
        exclusive=r"gpt-\d|o\d(-|$)",
        priced_as="openai",
        rejects=(*_LOCAL_ONLY, "presence_penalty", "frequency_penalty", "seed", "stop", "n"),
        call_id=r"[\w-]{1,40}",
        output_field="max_completion_tokens",
    ),
    BuiltinProvider(
        "deepseek",
        "https://api.deepseek.com/v1",
        key_variables=("DEEPSEEK_API_KEY",),
        default_model="deepseek-v4-pro",
        priced_as="deepseek",
        rejects=_LOCAL_ONLY,
        think=effort.deepseek,
        needs_reasoning=True,
    ),
    BuiltinProvider(
        "kimi",
        "https://api.moonshot.ai/v1",
        key_variables=("MOONSHOT_API_KEY", "KIMI_API_KEY"),
        default_model="kimi-k2.7-code",
        priced_as="moonshotai",
        rejects=_LOCAL_ONLY,
        think=effort.kimi,
        needs_reasoning=True,
    ),
    BuiltinProvider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        key_prefix="AIza",
        default_model="gemini-3.8-flash",
        exclusive=r"gemini-",
        priced_as="google",
        rejects=(*_LOCAL_ONLY, "frequency_penalty", "seed"),
        think=effort.gemini,
        needs_signatures=True,
    ),
    BuiltinProvider(
        "mistral",
        "https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        default_model="mistral-medium-latest",
        priced_as="mistral",
        rejects=_LOCAL_ONLY,
        renames={"seed": "random_seed"},
        call_id=r"[A-Za-z0-9]{9}",
        think=effort.mistral,
        images_in_results=True,
    ),
    BuiltinProvider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        key_prefix="sk-or-",
        default_model="anthropic/claude-sonnet-5.5",
        priced_as="openrouter",
        renames={"repeat_penalty": "repetition_penalty"},
        call_id=r"[\w-]{1,40}",
        think=effort.openrouter,
        extra={"cache_control": {"type": "ephemeral"}},  # without it, Claude caches nothing
    ),
    BuiltinProvider(
        "llama.cpp",
        renames={"repetition_penalty": "repeat_penalty"},
        think=effort.llama_cpp,
        extra={"return_progress": True},
        images_in_results=True,
    ),
    BuiltinProvider("ollama", api="ollama", renames={"repetition_penalty": "repeat_penalty"}),
    BuiltinProvider("lmstudio", renames={"repetition_penalty": "repeat_penalty"}, think=effort.by_level),
    BuiltinProvider("vllm", renames={"repeat_penalty": "repetition_penalty"}, think=effort.vllm),
)
PROVIDERS = {provider.name: provider for provider in BUILTIN}
HOSTED = [provider for provider in BUILTIN if provider.url]
UNKNOWN = BuiltinProvider("")
_ALIASES = {"moonshot": "kimi", "google": "gemini", "llamacpp": "llama.cpp", "lm_studio": "lmstudio"}
_LOOKS_HOSTED = re.compile(r"mistral$|openai/gpt-oss|google/gemma")  # and is a name of Ollama's or LM Studio's
_VISION = (
    r"gpt-4[o.]|gpt-[5-9]|^o[34]\b|claude|gemini|kimi-k(2\.[5-9]|[3-9])|mistral-(medium|large)|pixtral|vision|-vl\b"
)


def split_name(name: str, known: Sequence[Provider] = BUILTIN) -> tuple[Provider | None, str]:
    """`anthropic/claude-x` gives Anthropic and `claude-x`. A provider's name alone means its default model."""
    prefix, _, rest = name.partition("/")
    by_name = {provider.name: provider for provider in known}  # the last of a name wins
    provider = by_name.get(prefix) or by_name.get(_ALIASES.get(prefix, ""))
    return (provider, rest) if provider and not _LOOKS_HOSTED.match(name) else (None, name)


def at_address(url: str) -> Provider | None:
    host = urlsplit(url).hostname
    return next((provider for provider in HOSTED if urlsplit(provider.url).hostname == host), None)


def exclusive_provider(name: str) -> BuiltinProvider | None:
    """The provider of a model whose weights are not published."""
    return next((provider for provider in HOSTED if provider.exclusive and re.match(provider.exclusive, name)), None)


def key_variable(provider: Provider, variables: Mapping[str, str]) -> str | None:
    return next((name for name in provider.key_variables if variables.get(name, "").strip()), None)


def url_variable(key_variable: str) -> str:
    """The variable that moves a built-in provider, such as ANTHROPIC_BASE_URL."""
    return key_variable.replace("_API_KEY", "_BASE_URL")


def guess_vision(name: str) -> bool | None:
    """For servers that do not say whether a model takes images."""
    return True if re.search(_VISION, name, re.IGNORECASE) else None
