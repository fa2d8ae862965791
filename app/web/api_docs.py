"""Swagger UI. FastAPI's own page for it takes no plugin."""

from fastapi import APIRouter, Request, Response

from app.runtime.http.access import DOCS_ASSETS
from app.web.pages import render

router = APIRouter(include_in_schema=False)


@router.get("/docs")
def show_api_docs(request: Request) -> Response:
    root = request.scope.get("root_path", "")
    return render("api_docs.html", assets=root + DOCS_ASSETS, spec=root + request.app.openapi_url)
