"""Shows a browser a refusal as a page, or the sign-in form where a key is wanted."""

import json

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.runtime.http.problems import MEDIA_TYPE
from app.runtime.http.responses import preferred
from app.web.pages import is_page, page
from app.web.sign_in import sign_in_again


class ErrorPages:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not is_page(request := Request(scope)) or not preferred(request, "text/html"):
            return await self.app(scope, receive, send)
        held = Headers()

        async def send_page(message: Message) -> None:
            nonlocal held
            if message["type"] == "http.response.start" and Headers(scope=message).get("content-type") == MEDIA_TYPE:
                held = Headers(scope=message)
            elif not held:
                await send(message)
            else:
                problem = json.loads(message["body"])
                if problem["status"] == 401:
                    response = sign_in_again(request, problem["detail"])
                else:
                    response = page(request, "error.html", problem=problem)
                response.status_code = problem["status"]
                for name, value in held.items():
                    response.headers.setdefault(name, value)
                await response(scope, receive, send)

        await self.app(scope, receive, send_page)
