"""What the demo's tests do in a browser."""

import os
from pathlib import Path

from playwright.async_api import expect


async def press(within, label):
    await within.get_by_role("button", name=label, exact=True).click()


async def become(page, person):
    await page.locator(f"[data-person={person}]").click()
    await expect(page.locator("[aria-pressed=true]")).to_contain_text(person)


async def screenshot(page, name, **options):
    if folder := os.environ.get("SCREENSHOTS"):
        await page.screenshot(path=Path(folder, f"{name}.png"), **options)
