"""Runs xllamacpp as if it were llama-server, with the flags and variables that pith uses.

Usage: python -m pith.models.local.sources.wheel_server FOLDER_OF_XLLAMACPP FLAGS...
"""

import argparse
import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Any

from pith.models.local import machine


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="xllamacpp")
    parser.add_argument("library")
    for name in ("--model", "--mmproj", "--host", "--api-key-file", "--slot-save-path"):
        parser.add_argument(name)
    for name in ("--port", "--ctx-size", "--parallel", "--spec-ngram-simple-size-n", "--spec-ngram-simple-size-m"):
        parser.add_argument(name, type=int)
    for name in ("--jinja", "--no-webui", "--list-devices"):
        parser.add_argument(name, action="store_true")
    parser.add_argument("--threads", type=int, default=os.environ.get("LLAMA_ARG_THREADS"))
    parser.add_argument("--cache-ram", type=int, default=os.environ.get("LLAMA_ARG_CACHE_RAM", 1024))
    parser.add_argument("--spec-type", default=os.environ.get("LLAMA_ARG_SPEC_TYPE", "none"))
    parser.add_argument("--flash-attn", default=os.environ.get("LLAMA_ARG_FLASH_ATTN", "auto"))
    return parser.parse_args()


def parameters(library: Any, flags: argparse.Namespace) -> Any:
    params = library.CommonParams()
    params.model.path, params.hostnames, params.port = flags.model, [flags.host], flags.port
    params.n_ctx, params.n_parallel, params.cache_ram_mib = flags.ctx_size, flags.parallel, flags.cache_ram
    params.use_jinja, params.ui = flags.jinja, not flags.no_webui
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = max(0, flags.threads or 0) or machine.cores()
    params.flash_attn_type = library.llama_flash_attn_type({"on": 1, "off": 0}.get(flags.flash_attn, -1))
    if flags.mmproj:
        params.mmproj.path = flags.mmproj
    if flags.api_key_file:
        params.api_keys = Path(flags.api_key_file).read_text().split()
    if flags.slot_save_path:
        params.slot_save_path = os.path.join(flags.slot_save_path, "")  # a file's name is appended as it is
    params.speculative.types = [
        library.common_speculative_type[f"COMMON_SPECULATIVE_TYPE_{kind.upper().replace('-', '_')}"]
        for kind in flags.spec_type.split(",")
    ]
    ngram = params.speculative.ngram_simple
    ngram.size_n = flags.spec_ngram_simple_size_n or ngram.size_n
    ngram.size_m = flags.spec_ngram_simple_size_m or ngram.size_m
    return params


def main() -> None:
    flags = parse()
    sys.path.insert(0, flags.library)
    library = importlib.import_module("xllamacpp")
    if flags.list_devices:
        for device in library.get_device_info():
            if device["type"].name.endswith("GPU"):
                print(f"{device['name']}: {device['description']} ({device['memory_total'] >> 20} MiB)")
        return
    server = library.Server(parameters(library, flags))
    print(f"listening on {server.listening_address}", flush=True)
    for number in (signal.SIGTERM, signal.SIGINT):  # the library's handlers end its thread, but not the process
        signal.signal(number, signal.SIG_DFL)
    while True:
        signal.pause()


if __name__ == "__main__":
    main()
