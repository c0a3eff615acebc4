"""What needs no sign-in: signing in and out, and the pages' style, script and icon."""

from importlib.resources import files

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from leanfit.report.templating import STYLE
from leanfit_api.pages.guard import OpenPage
from leanfit_api.pages.rendering import go_to, render
from leanfit_api.pages.session import begin_session, destination, end_session, forget_destination, signed_in_user
from leanfit_service.store.sign_in import redeem

router = APIRouter(route_class=OpenPage)
_STATIC = files("leanfit_api.pages") / "static"


@router.get("/signin")
def sign_in(request: Request, code: str = "") -> Response:
    response = go_to(destination(request))
    if code and (owner := redeem(request.app.state.service.database, code)):
        begin_session(request, response, owner)
    elif not signed_in_user(request):
        return render("sign_in.html", 401 if code else 200, spent=bool(code))
    forget_destination(request, response)
    return response


@router.post("/signin")
async def sign_in_with_token(request: Request) -> Response:
    async with request.form(max_files=0, max_fields=2) as form:
        user = await request.app.state.service.user_with(str(form.get("token", "")))
    if user is None:
        return render("sign_in.html", 401, wrong=True)
    response = go_to(destination(request))
    await to_thread.run_sync(begin_session, request, response, user.name)
    forget_destination(request, response)
    return response


@router.post("/signout")
def sign_out(request: Request) -> Response:
    response = go_to("/signin")
    end_session(request, response)
    return response


@router.get("/static/pages.css")
def style() -> Response:
    return Response(STYLE.encode() + (_STATIC / "pages.css").read_bytes(), media_type="text/css")


@router.get("/static/pages.js")
def script() -> Response:
    return Response((_STATIC / "pages.js").read_bytes(), media_type="text/javascript")


@router.get("/static/icon.svg")
def icon() -> Response:
    return Response((_STATIC / "icon.svg").read_bytes(), media_type="image/svg+xml")
