"""One connection to a language server. pygls takes a second to import, so this module is loaded in a thread."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from pith import Json
from pith.plugins.language_servers.positions import Position, Problem
from pith.plugins.language_servers.programs import Unavailable, language_id

logging.getLogger("pygls").addHandler(logging.NullHandler())  # or its warnings would go to the terminal
_TSSERVER_REQUEST = "typescript.tsserverRequest"
_RETRY = (types.LSPErrorCodes.ContentModified, types.LSPErrorCodes.ServerCancelled)
_CAPABILITIES = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(configuration=True),
    text_document=types.TextDocumentClientCapabilities(
        publish_diagnostics=types.PublishDiagnosticsClientCapabilities(version_support=True),
        diagnostic=types.DiagnosticClientCapabilities(dynamic_registration=True),
    ),
    experimental={"serverStatusNotification": True},
)


class Client:
    """Its methods must be called one at a time."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lsp = LanguageClient("pith", "")
        self._open: dict[Path, tuple[int, str]] = {}  # each with its version and text
        self._version = 0
        self._published: dict[Path, asyncio.Future[list[Problem]]] = {}
        self._pulls = self._is_tsserver = False
        self._loaded = asyncio.Event()

        def register(params: types.RegistrationParams) -> None:
            self._pulls |= any(one.method == types.TEXT_DOCUMENT_DIAGNOSTIC for one in params.registrations)

        def status(params: Any) -> None:
            self._loaded.set() if params.quiescent else self._loaded.clear()

        # pygls sets attributes on a handler, which a bound method does not allow.
        self._lsp.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._receive(params))
        self._lsp.feature(types.WORKSPACE_CONFIGURATION)(lambda params: [self._settings(one) for one in params.items])
        self._lsp.feature(types.CLIENT_REGISTER_CAPABILITY)(register)
        self._lsp.feature("experimental/serverStatus")(status)
        for method in (types.CLIENT_UNREGISTER_CAPABILITY, types.WORKSPACE_DIAGNOSTIC_REFRESH):
            self._lsp.feature(method)(lambda _: None)

    async def listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Until the server closes its output."""
        self._lsp.protocol.set_writer(writer)
        await run_async(threading.Event(), reader, self._lsp.protocol)

    async def initialize(self, options: Json | None) -> None:
        uri = self._root.as_uri()
        folders = [types.WorkspaceFolder(uri, self._root.name)]
        params = types.InitializeParams(
            _CAPABILITIES, root_uri=uri, workspace_folders=folders, initialization_options=options
        )
        result: types.InitializeResult = await self._request(types.INITIALIZE, params)
        commands = result.capabilities.execute_command_provider
        self._pulls = bool(result.capabilities.diagnostic_provider)
        self._is_tsserver = commands is not None and _TSSERVER_REQUEST in commands.commands
        self._lsp.initialized(types.InitializedParams())
        # Until it has loaded the project, rust-analyzer answers that it has found nothing.
        if not (result.server_info and result.server_info.name == "rust-analyzer"):
            self._loaded.set()

    def files_changed(self, before: Mapping[str, int], now: Mapping[str, int]) -> None:
        """Each maps a file's path to the time of its last change."""
        kind = types.FileChangeType
        kinds = dict.fromkeys(before.keys() - now.keys(), kind.Deleted)
        kinds |= {path: kind.Changed if path in before else kind.Created for path, _ in now.items() - before.items()}
        if changes := [types.FileEvent(Path(path).as_uri(), change) for path, change in kinds.items()]:
            self._lsp.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams(changes))

    def _show(self, texts: Mapping[Path, str]) -> None:
        """The server takes these files to hold these texts, and reads all others from the disk."""
        for path, text in texts.items():
            if path in self._open and self._open[path][1] == text:
                continue  # a server that publishes might not answer a change that is none
            self._version += 1
            self._published[path] = asyncio.get_running_loop().create_future()
            if path in self._open:
                document = types.VersionedTextDocumentIdentifier(self._version, path.as_uri())
                whole = types.TextDocumentContentChangeWholeDocument(text)
                self._lsp.text_document_did_change(types.DidChangeTextDocumentParams(document, [whole]))
            else:
                item = types.TextDocumentItem(path.as_uri(), language_id(path), self._version, text)
                self._lsp.text_document_did_open(types.DidOpenTextDocumentParams(item))
            self._open[path] = self._version, text
        for path in self._open.keys() - texts.keys():  # last, so that the server keeps its project loaded
            del self._open[path], self._published[path]
            self._lsp.text_document_did_close(types.DidCloseTextDocumentParams(_document(path)))

    async def errors(self, path: Path, texts: Mapping[Path, str]) -> list[Problem]:
        """A server is asked if it can be, since one that publishes does not say when it has finished."""
        self._show(texts)
        await self._loaded.wait()
        if self._is_tsserver:
            return await self._ask_tsserver(path, "syntactic") or await self._ask_tsserver(path, "semantic")
        while not self._pulls:  # which a server may register at any time
            if (await asyncio.wait([self._published[path]], timeout=0.05))[0]:
                return self._published[path].result()
        report = await self._request(types.TEXT_DOCUMENT_DIAGNOSTIC, types.DocumentDiagnosticParams(_document(path)))
        return _errors(report.items)

    async def find(self, at: Position, text: str, *, references: bool) -> list[Position]:
        self._show({at.path: text})
        await self._loaded.wait()
        document, position = _document(at.path), types.Position(at.line - 1, at.column)
        if references:
            params = types.ReferenceParams(types.ReferenceContext(include_declaration=True), document, position)
            found = await self._request(types.TEXT_DOCUMENT_REFERENCES, params)
        else:
            found = await self._request(types.TEXT_DOCUMENT_DEFINITION, types.DefinitionParams(document, position))
        locations = [found] if isinstance(found, types.Location) else found or []
        return [Position(Path(path), one.range.start.line + 1) for one in locations if (path := to_fs_path(one.uri))]

    async def _request(self, method: str, params: object) -> Any:
        while True:
            try:
                return await self._lsp.protocol.send_request_async(method, params)
            except JsonRpcException as error:
                if error.code not in _RETRY:
                    raise Unavailable(f"The language server refused {method}: {error.message}") from None
            await asyncio.sleep(0.05)

    async def _ask_tsserver(self, path: Path, kind: str) -> list[Problem]:
        params = types.ExecuteCommandParams(_TSSERVER_REQUEST, [f"{kind}DiagnosticsSync", {"file": path.as_uri()}])
        reply = await self._request(types.WORKSPACE_EXECUTE_COMMAND, params)
        found = (reply or {}).get("body", [])
        return [Problem(one["start"]["line"], one["text"]) for one in found if one["category"] == "error"]

    def _receive(self, params: types.PublishDiagnosticsParams) -> None:
        path = Path(to_fs_path(params.uri) or "")
        if path in self._open and params.version in (None, self._open[path][0]):
            if self._published[path].done():
                self._published[path] = asyncio.get_running_loop().create_future()
            self._published[path].set_result(_errors(params.diagnostics))

    def _settings(self, item: types.ConfigurationItem) -> Json | None:
        """Without the project's interpreter, pyright takes every installed package for missing."""
        python = self._root / ".venv/bin/python"
        return {"pythonPath": str(python)} if item.section == "python" and python.exists() else None


def _document(path: Path) -> types.TextDocumentIdentifier:
    return types.TextDocumentIdentifier(path.as_uri())


def _errors(diagnostics: Any) -> list[Problem]:
    severe = (one for one in diagnostics if one.severity in (None, types.DiagnosticSeverity.Error))
    return [Problem(one.range.start.line + 1, one.message) for one in severe]
