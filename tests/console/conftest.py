import shutil

import pytest

from tests.service.conftest import serve  # noqa: F401


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def console(chromium):
    """console(gateway, token="operator") -> its page. Script errors, breaches of its policy and requests to any other
    place fail the test."""
    context, errors = chromium.new_context(viewport={"width": 1440, "height": 900}), []

    def open_page(gateway, token="operator"):
        page, url = context.new_page(), gateway.agent.url
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
        page.goto(url + (f"/#token={(gateway.data / f'{token}.token').read_text().strip()}" if token else "/"))
        return page

    yield open_page
    context.close()
    assert errors == []
