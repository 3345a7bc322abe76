"""The only list of providers, and how each one differs. A plug-in adds others with `Plugin(providers=...)`.

The comment above a row names its sources. `owner/repo#N` is a report on GitHub, and litellm is version 1.115.
An error's wording that those lack is as users quote it in public repositories.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal
from urllib.parse import urlsplit

from pith.core.messages import Json, Value
from pith.models import effort

# What local servers take, and hosted ones refuse.
_LOCAL_ONLY = ("top_k", "min_p", "typical_p", "repeat_penalty", "repetition_penalty", "repeat_last_n")

Meaning = Literal[
    "overflow",  # the prompt does not fit
    "over_rate",  # the prompt alone is over a rate limit, so waiting does not help
    "window",  # its one group is the limit in tokens
    "loading",
    "bad_key",
    "no_model",
    "no_credit",
    "spend_limit",  # final, unless the server says when to try again
    "policy",
    "no_tools",
    "no_images",
    "bad_call",  # the server could not parse the model's tool call
    "bad_schema",  # of a tool
    "bad_effort",
    "bad_reasoning",  # reasoning that was sent back
    "needs_reasoning",
]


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
    large: str = ""  # a pattern for its large models that others serve too
    address_variable: str = ""  # if each customer has a host of their own, which replaces the one in `url`
    priced_as: str = ""  # its id in genai-prices
    rejects: tuple[str, ...] = ()  # sampling keys
    renames: Mapping[str, str] = {}
    call_id: str = r"[\w.:-]{1,64}"
    plain_schemas: bool = False  # a tool's schema must be one object, with plain parameter names
    image_bytes: int | None = None  # of base64, in one request
    errors: Mapping[Meaning, str] = {}  # patterns, tried on every server's errors, since gateways pass them on

    # Chat Completions only
    think: Callable[[str | int], Json] = effort.generic
    output_field: str = "max_tokens"
    extra: Json = {}
    needs_reasoning: bool = False  # `reasoning_content` on every assistant message
    cache_key: bool = False  # cached prices need `prompt_cache_key`
    needs_signatures: bool = False  # Gemini's, on every step's first call
    images_in_results: bool = False  # else they follow in a user message

    def __post_init__(self) -> None:
        pass


_OPENAI_REJECTS = (*_LOCAL_ONLY, "presence_penalty", "frequency_penalty", "seed", "stop", "n")
# GPT-5 and later keep 128,000 tokens of the listed window for the reply (litellm's max_input_tokens).
_INPUT_LIMITS = {400_000: 272_000, 1_050_000: 922_000}

BUILTIN = (
    # The anthropic SDK; docs.claude.com/en/api/errors; litellm's exception_mapping_utils.py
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
        plain_schemas=True,
        image_bytes=27_000_000,  # a request may take 32 MB, and a full window of text takes the rest
        errors={
            "overflow": r"prompt is too long|exceeds? context limit",
            "window": r"> (\d+) maximum",
            "no_model": r'"model: ',
            "no_credit": r"balance is too low|enforced_spend_limit",
            "spend_limit": r"spend(ing)? (cap|limit)|usage limits?\b",
            "policy": r"content filtering policy",
            "bad_schema": r"input_schema|property keys should match|tools\.\d+\.(custom\.)?(name|description)",
            "bad_reasoning": r"different conversation|cannot be modified|invalid.{0,12}signature",
        },
    ),
    # The openai SDK (ResponseError's codes); litellm's exception_mapping_utils.py
    BuiltinProvider(
        "openai",
        "https://api.openai.com/v1",
        "responses",
        key_variables=("OPENAI_API_KEY",),
        key_prefix="sk-proj-",
        default_model="gpt-6.2-sol",
        exclusive=r"gpt-\d|o\d(-|$)",
        priced_as="openai",
        rejects=_OPENAI_REJECTS,
        call_id=r"[\w-]{1,40}",
        output_field="max_completion_tokens",
        errors={
            "overflow": r"context_length_exceeded|maximum context (length|limit)|exceed the configured limit"
            r"|exceeds? the (available |model's )?context",
            "window": r"(?:maximum context length is|configured limit of) (\d+)",
            "bad_key": r"(incorrect|invalid).api.key",
            "no_model": r"model_not_found|model.{0,120}(not found|not exist)|(invalid|unknown|no such) model",
            "no_credit": r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_exceeded|billing_hard_lim",
            "policy": r"(cyber|bio)_policy|policy_violation|violating our usage policy|safety system",
            "bad_schema": r"invalid schema for function|tools\[\d+\]\.(function\.)?(name|description|parameters)",
            "bad_effort": r"unsupported value: '(none|minimal|low|medium|x?high|max)'",
            "bad_reasoning": r"encrypted.content|type 'reasoning'",
        },
    ),
    # api-docs.deepseek.com/guides/thinking_mode; litellm's deepseek/chat/transformation.py
    BuiltinProvider(
        "deepseek",
        "https://api.deepseek.com/v1",
        key_variables=("DEEPSEEK_API_KEY",),
        default_model="deepseek-v4-pro",
        large=r"deepseek-(v[3-9]|chat|reasoner)",
        priced_as="deepseek",
        rejects=_LOCAL_ONLY,
        think=effort.deepseek,
        needs_reasoning=True,
        errors={
            "no_credit": r"insufficient balance",
            "needs_reasoning": r"reasoning_content.{0,40}must be passed back",
        },
    ),
    # The overflow wordings that pi-mono collects in overflow.ts
    BuiltinProvider(
        "kimi",
        "https://api.moonshot.ai/v1",
        key_variables=("MOONSHOT_API_KEY", "KIMI_API_KEY"),
        default_model="kimi-k2.7-code",
        large=r"kimi-k",
        priced_as="moonshotai",
        rejects=_LOCAL_ONLY,
        think=effort.kimi,
        needs_reasoning=True,
        errors={
            "overflow": r"exceeded model token limit",
            "window": r"token limit:? (\d+)",
            "needs_reasoning": r"reasoning_content is missing",
        },
    ),
    # litellm's exception_mapping_utils.py; vercel/ai#8027; OpenRouterTeam/ai-sdk-provider#418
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
        errors={
            "overflow": r"input token count.*exceeds|exceeds the maximum number of tokens allowed",
            "window": r"tokens allowed \(?(\d+)",
            "bad_key": r"api_key_invalid|pass a valid api key",
            "policy": r"the response was blocked",
            "bad_schema": r"function_declarations\[\d+\]",
            "bad_effort": r"thinking level \w+ is not supported|only works in thinking mode|budget \d+ is invalid",
            "bad_reasoning": r"corrupted thought signature",
        },
    ),
    # docs.mistral.ai/capabilities/reasoning; litellm's mistral/chat/transformation.py; charmbracelet/crush#1590
    BuiltinProvider(
        "mistral",
        "https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        default_model="mistral-medium-latest",
        large=r"mistral-(medium|large)",
        priced_as="mistral",
        rejects=_LOCAL_ONLY,
        renames={"seed": "random_seed"},
        call_id=r"[A-Za-z0-9]{9}",
        think=effort.mistral,
        cache_key=True,
        images_in_results=True,
        errors={
            "overflow": r"too large for model with",
            "window": r"model with (\d+) maximum",
            "bad_reasoning": r"assistant\W{1,6}(reasoning|content\W.{0,40}thinking)",
        },
    ),
    # OpenRouterTeam/ai-sdk-provider, and its #423; can1357/oh-my-pi#3399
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
        errors={
            "no_credit": r"key limit exceeded",
            "policy": r"requires moderation",
            "no_tools": r"support tool use",
            "no_images": r"support image input",
            "bad_effort": r"reasoning is mandatory",
        },
    ),
    # litellm's groq/chat/transformation.py; continuedev/continue#10218
    BuiltinProvider(
        "groq",
        "https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        key_prefix="gsk_",
        default_model="openai/gpt-oss-120b",
        priced_as="groq",
        rejects=_LOCAL_ONLY,
        errors={
            "overflow": r"reduce the length of the messages",
            "over_rate": r"request too large for.{0,200}\(I?TPM\)",
            "window": r"\(I?TPM\): limit (\d+)",
            "bad_call": r"tool_use_failed|output_parse_failed",
            "bad_reasoning": r"reasoning\w*' is unsupported",
        },
    ),
    # litellm's xai/ folder; pi-mono's overflow.ts
    BuiltinProvider(
        "xai",
        "https://api.x.ai/v1",
        key_variables=("XAI_API_KEY",),
        key_prefix="xai-",
        default_model="grok-4.7",
        exclusive=r"grok-",
        priced_as="x-ai",
        rejects=_LOCAL_ONLY,
        errors={"overflow": r"maximum prompt length is \d+ but", "window": r"maximum prompt length is (\d+)"},
    ),
    # litellm's get_llm_provider_logic.py and exception_mapping_utils.py
    BuiltinProvider(
        "cerebras",
        "https://api.cerebras.ai/v1",
        key_variables=("CEREBRAS_API_KEY",),
        key_prefix="csk-",
        default_model="gpt-oss-120b",
        priced_as="cerebras",
        rejects=_LOCAL_ONLY,
        errors={"overflow": r"current length is \d+ while limit is", "window": r"while limit is (\d+)"},
    ),
    # litellm's get_llm_provider_logic.py and exception_mapping_utils.py
    BuiltinProvider(
        "together",
        "https://api.together.ai/v1",
        key_variables=("TOGETHER_API_KEY",),
        default_model="zai-org/GLM-5.3",
        priced_as="together",
        renames={"repeat_penalty": "repetition_penalty"},
        errors={
            "overflow": r"longer than the model's context length|`inputs` tokens \+ `max_new_tokens` must be",
            "window": r"(?:context length \(|`max_new_tokens` must be <= )(\d+)",
        },
    ),
    # The openai SDK's azure.py. Its v1 API is OpenAI's, with a deployment's name for the model's.
    BuiltinProvider(
        "azure",
        "https://azure.invalid/openai/v1",
        "responses",
        key_variables=("AZURE_OPENAI_API_KEY",),
        address_variable="AZURE_OPENAI_ENDPOINT",
        default_model="gpt-6.2-sol",
        priced_as="azure",
        rejects=_OPENAI_REJECTS,
        call_id=r"[\w-]{1,40}",
        output_field="max_completion_tokens",
        errors={"no_model": r"DeploymentNotFound", "policy": r'"content_filter"|content management policy'},
    ),
    # llama.cpp's tools/server
    BuiltinProvider(
        "llama.cpp",
        renames={"repetition_penalty": "repeat_penalty"},
        think=effort.llama_cpp,
        extra={"return_progress": True},
        images_in_results=True,
        errors={
            "overflow": r"exceed_context_size|context size has been exceeded",
            "window": r'(?:n_ctx"?: |context size \()(\d+)',
            "loading": r"loading model|model is (still |currently )?loading",
            "no_tools": r"requires --jinja",
            "no_images": r"image input is not supported",
        },
    ),
    # ollama/ollama#12884 and #14834; continuedev/continue#10896
    BuiltinProvider(
        "ollama",
        api="ollama",
        renames={"repetition_penalty": "repeat_penalty"},
        errors={
            "no_tools": r"not support tools",
            "no_images": r"missing data required for image",
            "bad_call": r"error parsing tool call|XML syntax error on line|expected element type .{1,30} but have",
        },
    ),
    # lmstudio-ai/lmstudio-bug-tracker#546
    BuiltinProvider(
        "lmstudio",
        renames={"repetition_penalty": "repeat_penalty"},
        think=effort.by_level,
        errors={
            "overflow": r"greater than the context length|trying to keep the first",
            "window": r"context length of only (\d+)",
        },
    ),
    # vLLM's docs/features; QwenLM/Qwen3.8#217, for the error that Qwen's template raises on any server
    BuiltinProvider(
        "vllm",
        renames={"repeat_penalty": "repetition_penalty"},
        think=effort.vllm,
        errors={"no_tools": r"enable-auto-tool-choice", "bad_effort": r"unexpected reasoning effort"},
    ),
)
PROVIDERS = {provider.name: provider for provider in BUILTIN}
HOSTED = [provider for provider in BUILTIN if provider.url]
# Any other server. The wordings are the rest of those in litellm's exception_mapping_utils.py.
UNKNOWN = BuiltinProvider(
    "",
    large=r"glm-[5-9]|minimax-m|qwen[\d.]*-(max|plus)",
    errors={
        "overflow": r"input (is )?too long|prompt too long|too many (input )?tokens(?!, please wait| per )"
        r"|maximum input length is.{0,40}tokens|input text length should not exceed|prompt: length"
        r"|request payload size exceeds|^(?!.*string_above_max_length).*string too long\. expected a string",
        "window": r"(?:maximum input length is|input tokens, limit is) (\d+)",
    },
)
_ALIASES = {"moonshot": "kimi", "google": "gemini", "llamacpp": "llama.cpp", "lm_studio": "lmstudio"}
_LOOKS_HOSTED = re.compile(r"mistral$|openai/gpt-oss|google/gemma")  # and is a name of Ollama's or LM Studio's
_VISION = (
    r"gpt-4[o.]|gpt-[5-9]|^o[34]\b|claude|gemini|kimi-k(2\.[5-9]|[3-9])|mistral-(medium|large)|pixtral|vision|-vl\b"
    r"|grok-[4-9]"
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


def is_hosted_model(name: str) -> bool:
    """Whether a gateway's name, such as `anthropic/claude-x` or `us.anthropic.claude-x`, is a large hosted model's."""
    patterns = [pattern for row in (*HOSTED, UNKNOWN) for pattern in (row.exclusive, row.large) if pattern]
    return any(re.search(rf"(^|[/.:])({pattern})", name, re.IGNORECASE) for pattern in patterns)


def input_limit(name: str, window: int) -> int:
    """The part of a model's listed window that a prompt may take."""
    return _INPUT_LIMITS.get(window, window) if re.search(r"gpt-[5-9]", name) else window


def find_in_error(meaning: Meaning, text: str) -> re.Match[str] | None:
    patterns = (row.errors[meaning] for row in (*BUILTIN, UNKNOWN) if meaning in row.errors)
    return next(filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in patterns)), None)


def key_variable(provider: Provider, variables: Mapping[str, str]) -> str | None:
    return next((name for name in provider.key_variables if variables.get(name, "").strip()), None)


def url_variable(key_variable: str) -> str:
    """The variable that moves a built-in provider, such as ANTHROPIC_BASE_URL."""
    return key_variable.replace("_API_KEY", "_BASE_URL")


def address_variables() -> set[str]:
    """All variables that give or move a built-in provider's address."""
    moving = {url_variable(name) for provider in HOSTED for name in provider.key_variables}
    return moving | {provider.address_variable for provider in HOSTED if provider.address_variable}


def guess_vision(name: str) -> bool | None:
    """For servers that do not say whether a model takes images."""
    return True if re.search(_VISION, name, re.IGNORECASE) else None
