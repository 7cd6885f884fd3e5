"""Headless Chromium with no network, driven with real keys, clicks and touches."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

WIDE, NARROW = (1280, 800), (390, 800)
FLAGS = ("--headless", "--disable-gpu", "--disable-dev-shm-usage", "--disable-quic",
         "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-smooth-scrolling", "--host-resolver-rules=MAP * ~NOTFOUND")


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def command(self, name, **parameters):
        return self.driver.execute_cdp_cmd(name, parameters)

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def open(self, page, size=WIDE, dark=False, fragment=""):
        """A narrow screen is a phone's, and has touch."""
        self.driver.get("about:blank")
        self.command("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                     deviceScaleFactor=1, mobile=size == NARROW)
        self.command("Emulation.setTouchEmulationEnabled", enabled=size == NARROW)
        self.command("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.driver.get(page.as_uri() + fragment)

    def complaints(self):
        """What the console has said since the last call: errors, and loads that were refused."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map((node) => node.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def box(self, selector):
        return self.script("return document.querySelector(arguments[0]).getBoundingClientRect()",
                           selector)

    def focused(self):
        return self.driver.switch_to.active_element

    def unfold(self):
        self.script("document.querySelectorAll('details').forEach((node) => node.open = true)")

    def press_button(self, title):
        self.driver.find_element(By.XPATH, f"//button[.='{title}']").click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def touch(self, selector, *across):
        """Puts a finger down at a fraction of an element's width, drags it to the further
        fractions, and lifts it."""
        self.script("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})",
                    selector)
        box = self.box(selector)
        for index, fraction in enumerate(across):
            point = {"x": box["x"] + fraction * box["width"], "y": box["y"] + box["height"] / 2}
            self.command("Input.dispatchTouchEvent", type="touchMove" if index else "touchStart",
                         touchPoints=[point])
        self.command("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
