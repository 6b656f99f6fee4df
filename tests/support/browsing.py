"""What a person does in the browser."""

from playwright.sync_api import expect

from tests.support.site import PASSWORD

expect.set_options(timeout=20_000)


def type_on(page, *entries):
    """Type each entry and press Tab; after the last, Enter."""
    for number, text in enumerate(entries, 1):
        page.keyboard.type(text)
        page.keyboard.press("Tab" if number < len(entries) else "Enter")


def sign_in(page, address, user, password=PASSWORD):
    page.context.clear_cookies()
    page.goto(address)
    page.get_by_label("User name").focus()
    type_on(page, user, password)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def fill(page, title, **entries):
    """Open the form under that title, and type into the fields of those names. Returns the form."""
    form = page.locator("details").filter(has=page.locator("summary").get_by_text(title, exact=True))
    expect(form).to_be_visible()
    if form.get_attribute("open") is None:
        form.locator("summary").click()
    for name, text in entries.items():
        field = form.locator(f"[name={name}]").first
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(text)
        else:
            field.fill(text)
    return form


def sign(page, reason, password=PASSWORD, form=None):
    """With a double click, as many do."""
    form = form or page.locator("details[open]")
    form.get_by_label("Reason", exact=True).fill(reason)
    form.get_by_label("Your password").fill(password)
    with page.expect_navigation():
        form.get_by_role("button", name="Sign").dblclick()
