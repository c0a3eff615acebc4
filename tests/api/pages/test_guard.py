import pytest

from leanfit_api.pages import datasets, jobs, new_job, session, what_if
from leanfit_api.service import Service
from leanfit_service.store.sign_in import new_sign_in_code
from tests.services import serving, submit

MISTYPED = ["/jobs/<b>", "/jobs?offset=x", "/job", "/jobs/1/wat-if", "/static/none.css", "/signout", "/jobs/1/cancel"]
ROUTES = [
    (method, route.path.format(id="1", name="result.json"))
    for module in (datasets, new_job, jobs, what_if)
    for route in module.router.routes
    for method in route.methods
]


def test_every_page_needs_a_sign_in(stranger):
    assert len(ROUTES) > 15
    assert {stranger.request(method, path).status_code for method, path in ROUTES} == {401}
    assert "leanfit token" in stranger.get("/").text


def test_a_link_signs_in_once_with_a_cookie_that_scripts_and_other_sites_cannot_use(service, stranger):
    link = f"/signin?code={new_sign_in_code(service.database)}"
    response = stranger.get(link)
    cookie = response.history[0].headers["set-cookie"]
    assert (response.status_code, response.url.path) == (200, "/")
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert service.token not in cookie
    assert stranger.get("/v1/jobs").status_code == 401
    stranger.post("/signout")
    assert "used already" in stranger.get(link).text
    assert stranger.get("/jobs").status_code == 401


def test_a_session_ends_with_its_time(service, stranger, monkeypatch):
    monkeypatch.setattr(session, "SESSION_SECONDS", -1)
    response = stranger.get(f"/signin?code={new_sign_in_code(service.database)}", follow_redirects=False)
    cookie = response.headers["set-cookie"].partition(";")[0]
    assert stranger.get("/jobs", headers={"Cookie": cookie}).status_code == 401


def test_a_cookie_is_good_only_unchanged_and_under_the_same_token(service, visitor):
    [(name, value)] = visitor.cookies.items()
    for changed in (f"9{value}", value[:-1], "", "."):
        assert visitor.get("/jobs", headers={"Cookie": f"{name}={changed}"}).status_code == 401
    for token, status in ((service.token, 200), ("a-new-token", 401)):
        with serving(Service(service.database, token)) as other:
            assert other.get("/jobs", headers={"Cookie": f"leanfit{other.base_url.port}={value}"}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_request_from_another_origin_changes_nothing(rest, visitor, headers):
    job = submit(rest).json()["id"]
    assert visitor.post(f"/jobs/{job}/cancel", headers=headers).status_code == 403
    assert rest.get(f"/v1/jobs/{job}").json()["status"] == "queued"
    visitor.post(f"/jobs/{job}/cancel", headers={"Origin": str(rest.base_url)})
    assert rest.get(f"/v1/jobs/{job}").json()["status"] == "cancelled"


def test_another_site_may_link_to_a_page_but_not_fetch_it(visitor):
    statuses = [
        visitor.get("/jobs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": mode}).status_code
        for mode in ("navigate", "no-cors")
    ]
    assert statuses == [200, 403]


@pytest.mark.parametrize(("path", "status"), [("/", 200), *((path, 404) for path in MISTYPED)])
def test_pages_and_their_errors_are_html_under_a_strict_policy(visitor, path, status):
    response = visitor.get(path)
    policy = response.headers["content-security-policy"]
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "<b>" not in response.text


def test_a_mistyped_route_for_programs_is_still_a_problem_document(rest):
    for response, status in ((rest.get("/v1/job"), 404), (rest.put("/v1/jobs"), 405), (rest.post("/readyz"), 405)):
        assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")


def test_a_failure_of_the_service_is_a_page(visitor, monkeypatch):
    monkeypatch.setattr(jobs, "find_jobs", None)
    response = visitor.get("/jobs")
    assert (response.status_code, response.headers["content-type"]) == (500, "text/html; charset=utf-8")


def test_signing_out_ends_that_session_on_the_server_and_no_other(service, visitor):
    cookies = []
    for _ in range(2):
        visitor.get(f"/signin?code={new_sign_in_code(service.database)}")
        cookies += [f"{name}={value}" for name, value in visitor.cookies.items()]
    visitor.post("/signout")
    assert [visitor.get("/jobs", headers={"Cookie": cookie}).status_code for cookie in cookies] == [200, 401]


def test_signing_in_leads_once_to_the_page_that_was_asked_for(service, rest, stranger):
    def sign_in():
        return stranger.get(f"/signin?code={new_sign_in_code(service.database)}").url.raw_path.decode()

    for address in (f"/jobs/{submit(rest).json()['id']}", "/jobs?q=m%C3%A4%C3%9Fig+1"):
        assert stranger.get(address).status_code == 401
        stranger.get("/workers", headers={"leanfit-in-place": "yes"})  # a live page in another tab
        assert [sign_in(), sign_in()] == [address, "/"]
        stranger.post("/signout")


@pytest.mark.parametrize("address", ["//elsewhere.example", "/%5Celsewhere.example", "https://elsewhere.example"])
def test_signing_in_never_leads_to_another_site(service, stranger, address):
    cookie = {"Cookie": f"leanfit{stranger.base_url.port}-next={address}"}
    link = f"/signin?code={new_sign_in_code(service.database)}"
    assert stranger.get(link, headers=cookie, follow_redirects=False).headers["location"] == "/"
