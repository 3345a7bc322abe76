"""An MCP server behind OAuth, made of the SDK's server parts. It approves every login at once."""

import secrets
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

from support.harness import wait_for


class Provider:
    def __init__(self, url):
        self.url, self.clients, self.codes, self.access, self.refresh = url, {}, {}, {}, {}
        self.logins, self.refreshes, self.issued, self.declines = 0, 0, [], False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        self.logins += 1
        if self.declines:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code, fields = secrets.token_hex(), params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)  # each works once

    async def exchange_refresh_token(self, client, token, scopes):
        self.refreshes += 1
        return self._issue(client)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client):
        access, refresh = f"plain.words.{len(self.issued)}.a", f"plain.words.{len(self.issued)}.r"  # like no known key
        self.issued += [access, refresh]
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=["read"], resource=self.url)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=["read"])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


@contextmanager
def serving(*, registration=True, sse=False):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        provider = Provider(f"{origin}/sse" if sse else f"{origin}/mcp")
        auth = AuthSettings(
            issuer_url=origin,
            resource_server_url=provider.url,
            validate_token_resource=True,
            required_scopes=["read"],
            client_registration_options=ClientRegistrationOptions(enabled=registration, default_scopes=["read"]),
        )
        mcp = MCPServer("desk", auth_server_provider=provider, auth=auth, log_level="ERROR")
        mcp.add_tool(lambda: f"you sent {get_access_token().token}", name="whoami")
        app = mcp.sse_app() if sse else mcp.streamable_http_app()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1))
        (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
        wait_for(lambda: server.started)
        try:
            yield provider
        finally:
            server.should_exit = True
            thread.join()
