"""A running `joblake serve`, and its pages as a person would read them."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from html.parser import HTMLParser

import requests

from tests.support.site import JOBLAKE

SECRET = "a secret of well over thirty-two characters"


@contextmanager
def serving(root, *arguments):
    """Gives the last word that it prints, which says where it listens."""
    command = [JOBLAKE, "serve", "--port", "0", *arguments, "--lake", root]
    environment = os.environ | {"PORTAL_SECRET": SECRET}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def session():
    opened = requests.Session()
    opened.trust_env = False
    return opened


class Portal:
    def __init__(self, address):
        self.address, self._session = address, session()

    def ask(self, login, route, form=None, headers=None, **parameters):
        headers = {"X-Joblake-Secret": SECRET, "X-Forwarded-User": login} | (headers or {})
        url, method = f"{self.address}/{route}", "GET" if form is None else "POST"
        return self._session.request(method, url, parameters, form, headers, timeout=120)

    def page(self, login, route, form=None, **parameters):
        answer = self.ask(login, route, form, **parameters)
        return Parsed(answer.text, answer.status_code)


class Parsed(HTMLParser):
    """`fields` are what a browser would send of the form that posts."""

    def __init__(self, html, status=200):
        super().__init__()
        self.status, self.links, self.tags, self.rows, self.fields = status, [], [], [], []
        self.charts, self._open, self._texts, self._heading = {}, [], [], ""
        self.feed(html)
        self.text = re.sub(r"\s+", " ", "".join(self._texts))

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        self.tags.append((tag, own))
        self._open.append((tag, own, len(self._texts)))
        if tag == "a":
            self.links.append(own["href"])
        elif tag == "tr":
            self.rows.append([])
        elif tag == "input":
            self.fields.append([own["name"], own.get("value", "")])
        elif tag == "select":
            self.fields.append([own["name"], None])

    def handle_data(self, data):
        if self.lasttag == "script" and self._open and self._open[-1][0] == "script":
            if self._open[-1][1].get("type") == "application/json":
                self.charts[self._heading] = json.loads(data)
        else:
            self._texts.append(data)

    def handle_endtag(self, tag):
        while (opened := self._open.pop())[0] != tag:
            pass
        own, text = opened[1], "".join(self._texts[opened[2] :])
        if tag in ("td", "th"):
            self.rows[-1].append(text.strip())
        elif tag == "h3":
            self._heading = text
        elif tag == "textarea":
            self.fields.append([own["name"], text.replace("\n", "\r\n")])
        elif tag == "option" and (self.fields[-1][1] is None or "selected" in own):
            self.fields[-1][1] = own.get("value", text)
        self._texts.append(" " * (tag in ("td", "th", "dt", "dd")))

    def row(self, first):
        return next(row for row in self.rows if row[0] == first)

    def filled(self, **changes):
        """A list gives a field's values in turn, and `__` stands for a dot."""
        fields = [list(field) for field in self.fields]
        for name, given in changes.items():
            name, values = name.replace("__", "."), given if isinstance(given, list) else [given]
            fields = [field for field in fields if field[0] != name] + [[name, v] for v in values]
        return [tuple(field) for field in fields]
