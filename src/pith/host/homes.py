"""Well-known places in a home folder: where credentials lie, and where package managers keep downloads."""

import os
import sys
from pathlib import Path

from pith.host.folders import real

_CREDENTIALS = """
    ~/.ssh ~/.gnupg ~/.netrc ~/.git-credentials ~/.pgpass ~/.password-store ~/.vault-token
    ~/.aws ~/.azure ~/.kube ~/.oci ~/.aliyun ~/.s3cfg ~/.boto ~/.docker/config.json
    ~/.terraform.d/credentials.tfrc.json ~/.pypirc ~/.gem/credentials
    {cargo}/credentials {cargo}/credentials.toml ~/.cache/huggingface/token
    {config}/gcloud {config}/gh {config}/glab-cli {config}/doctl {config}/rclone {config}/git/credentials
    ~/.claude/.credentials.json ~/.codex/auth.json {data}/keyrings ~/Library/Keychains
"""
# Browser profiles hold cookies and saved passwords.
_BROWSERS = (
    *("~/.mozilla", "~/snap/firefox/common/.mozilla", "~/snap/chromium/common/chromium"),
    *(f"{{config}}/{name}" for name in ("google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "vivaldi")),
)
_MAC_BROWSERS = (
    *(f"~/Library/{name}" for name in ("Safari", "Cookies", "Containers/com.apple.Safari")),
    *(
        f"~/Library/Application Support/{name}"
        for name in (
            *("Google/Chrome", "Google/Chrome Beta", "Google/Chrome Canary", "Chromium", "BraveSoftware"),
            *("Microsoft Edge", "Vivaldi", "com.operasoftware.Opera", "Arc", "Firefox"),
        )
    ),
)
_CREDENTIAL_VARIABLES = (
    "AWS_SHARED_CREDENTIALS_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
)
# Each with the variable that moves it, and the program that fails without it. Never a folder of programs
# or settings, such as ~/.cargo/bin: what a command put there would later run unconfined.
_CACHES = (
    ("{cache}/pip", "PIP_CACHE_DIR", "pip3"),
    ("~/.cache/uv", "UV_CACHE_DIR", "uv"),
    ("{cache}/uv", "", ""),
    ("{cache}/pypoetry", "POETRY_CACHE_DIR", "poetry"),
    ("{cache}/pdm", "", "pdm"),
    ("~/.conda/pkgs", "", ""),
    ("~/.npm", "npm_config_cache", "npm"),
    ("{cache}/node", "COREPACK_HOME", ""),
    ("{cache}/node-gyp", "", "npm"),
    ("{cache}/yarn", "YARN_CACHE_FOLDER", "yarn"),
    ("~/.yarn/berry", "", ""),
    ("{cache}/pnpm", "", "pnpm"),
    ("{data}/pnpm/store", "", "pnpm"),
    ("~/Library/pnpm/store", "", ""),
    ("~/.bun/install/cache", "", "bun"),
    ("{cache}/deno", "DENO_DIR", "deno"),
    ("{cargo}/registry", "", "cargo"),
    ("{cargo}/git", "", "cargo"),
    ("{cargo}/.package-cache", "", ""),
    ("{cargo}/.package-cache-mutate", "", ""),
    ("{cache}/go-build", "GOCACHE", "go"),
    ("{go}/pkg", "GOMODCACHE", "go"),
    ("~/.m2/repository", "", "mvn"),
    ("~/.gradle/caches", "", ""),
    ("~/.gradle/wrapper", "", ""),
    ("~/.gradle/daemon", "", ""),
    ("~/.gradle/native", "", ""),
    ("~/.nuget/packages", "NUGET_PACKAGES", "dotnet"),
    ("{cache}/composer", "", "composer"),
    ("~/.bundle/cache", "", ""),
    ("{cache}/ccache", "CCACHE_DIR", "ccache"),
    ("{cache}/zig", "", "zig"),
)


def credentials() -> list[Path]:
    named = [part for name in _CREDENTIAL_VARIABLES for part in os.environ.get(name, "").split(os.pathsep)]
    bases = _bases()
    browsers = _MAC_BROWSERS if sys.platform == "darwin" else _BROWSERS
    places = [real(text.format(**bases)) for text in (*_CREDENTIALS.split(), *browsers)]
    return places + [real(text) for text in named if os.path.isabs(text) and not text.startswith("/dev/")]


def caches() -> list[tuple[Path, str]]:
    """Each cache, with the program that needs it."""
    bases, found = _bases(), []
    for usual, variable, program in _CACHES:
        moved = os.environ.get(variable, "")
        found.append((real(moved if os.path.isabs(moved) else usual.format(**bases)), program))
    return found


def _bases() -> dict[str, str]:
    variable = os.environ.get
    return {
        "cache": variable("XDG_CACHE_HOME") or ("~/Library/Caches" if sys.platform == "darwin" else "~/.cache"),
        "config": variable("XDG_CONFIG_HOME") or "~/.config",
        "data": variable("XDG_DATA_HOME") or "~/.local/share",
        "cargo": variable("CARGO_HOME") or "~/.cargo",
        "go": variable("GOPATH", "").split(os.pathsep)[0] or "~/go",
    }
