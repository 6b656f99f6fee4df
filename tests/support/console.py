"""The console through Flask's test client."""

import re

from tests.support.site import PASSWORD


class Visitor:
    def __init__(self, app, user=None):
        self.client = app.test_client()
        if user:
            assert self.post("/sign-in", user=user, password=PASSWORD).status_code == 303

    def get(self, path, **options):
        return self.client.get(path, **options)

    def post(self, path, **form):
        token = re.search(r'name="csrf_token" value="(.*?)"', self.get("/sign-in").text)[1]
        return self.client.post(path, data={"csrf_token": token, **form})
