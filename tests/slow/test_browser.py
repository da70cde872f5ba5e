"""The report in real Chromium, which must be on the PATH or named by CHROMIUM."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import tfraw


@pytest.fixture(scope="module", params=["conv8x5,relu,pool2,dense32,tanh", "lstm16"])
def report(request, tmp_path_factory):
    return tfraw.report(
        tfraw.train(
            tmp_path_factory.mktemp("run"),
            layers=request.param,
            max_examples=1000,
            steps=30,
            validate_every=10,
        )
    )


@pytest.mark.parametrize("width", [1280, 375])
def test_it_shows_offline_without_errors_and_an_example_can_be_picked(report, width):
    with sync_playwright() as playwright:
        path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        complaints, requests = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())

        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.is_visible("#walkthrough-1")
        page.click("label[for=pick-3]")
        assert page.is_visible("#walkthrough-3")
        assert not page.is_visible("#walkthrough-1")
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
