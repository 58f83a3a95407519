import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crossres.datasets.download import fetch

GOOD = b"sound content" * 1000


def read(path):
    content = path.read_bytes()
    if not content.startswith(b"sound"):
        raise ValueError("not the expected table")
    return content


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path + self.headers.get("Authorization", ""))
        if self.path == "/absent":
            return self.send_error(404)
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/good")
            return self.end_headers()
        if self.path == "/silent":
            return time.sleep(0.5)
        body = b"<html>Sign in</html>" if self.path == "/portal" else GOOD
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.urls = lambda *names: [f"http://127.0.0.1:{server.server_port}/{name}" for name in names]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSRES_DATA", str(tmp_path))
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def test_a_sound_file_needs_no_request_and_no_write(server, folder):
    (folder / "set.bin").write_bytes(GOOD)
    assert fetch("set.bin", server.urls("good"), read) == GOOD
    assert server.requests == []
    assert [path.name for path in folder.iterdir()] == ["set.bin"]


@pytest.mark.parametrize("bad", ["absent", "portal", "cut", "silent"])
def test_a_bad_source_gives_way_to_the_next(server, folder, bad):
    assert fetch("set.bin", server.urls(bad, "good"), read, timeout=0.25) == GOOD
    assert contents(folder) == {"set.bin": GOOD}


def test_a_damaged_file_is_replaced_and_kept(server, folder):
    (folder / "set.bin").write_bytes(b"junk")
    assert fetch("set.bin", server.urls("good"), read) == GOOD
    assert contents(folder) == {"set.bin": GOOD, "set.bin.damaged": b"junk"}


def test_a_damaged_file_outlives_a_failed_download(server, folder):
    (folder / "set.bin").write_bytes(b"junk")
    with pytest.raises(OSError, match=r"damaged \(not the expected table\)"):
        fetch("set.bin", server.urls("portal", "cut"), read)
    assert contents(folder) == {"set.bin": b"junk"}


def test_the_error_says_which_file_to_put_where(server, folder):
    urls = server.urls("absent")
    with pytest.raises(OSError, match="is missing") as caught:
        fetch("set.bin", urls, read)
    first, second = str(caught.value).splitlines()
    assert str(folder / "set.bin") in first
    assert urls[0] in second
    assert contents(folder) == {}


def test_a_folder_that_cannot_be_made_gives_the_same_advice(server, folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("CROSSRES_DATA", str(folder / "file" / "data"))
    with pytest.raises(OSError, match="set CROSSRES_DATA"):
        fetch("set.bin", server.urls("good"), read)


def test_a_redirect_is_followed_and_no_login_is_sent(server, folder, monkeypatch):
    (folder / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(folder / "netrc"))
    assert fetch("set.bin", server.urls("moved"), read) == GOOD
    assert server.requests == ["/moved", "/good"]


def test_simultaneous_jobs_download_once(server, folder):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fetch("set.bin", server.urls("good"), read), range(4)))
    assert results == [GOOD] * 4
    assert server.requests == ["/good"]
