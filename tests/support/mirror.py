"""Files in their publishers' formats, and a loopback server for them."""

import gzip
import io
import pickle
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from treeprobe.graphs import build_tree


def archive(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(f"repository-commit/{name}")
            member.size = len(text.encode())
            packed.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def pickled(value):
    return gzip.compress(pickle.dumps(value, 3), 1)


def authors_entry(item, ids):
    """An item as Lepori et al. store a sentence, but for the head words, which nothing reads."""
    words = [ids.get(word, 1) for word in item.masked_words("***mask***")]
    tree, below = build_tree(item.sentence, "constituency"), list(range(len(words)))
    levels = [[[word] for word in below]]
    while len(below) > 1:
        level, place = [], 0
        while place < len(below):
            joined = place + 1 < len(below) and tree.parents[below[place]] == tree.parents[below[place + 1]]
            level.append([place, place + 1][: 1 + joined])
            place += 1 + joined
        below = [tree.parents[below[node[0]]] if node[1:] else below[node[0]] for node in level]
        levels.append(level)
    tree, below = build_tree(item.sentence, "dependency"), list(range(len(words)))
    arcs = [[(word, [word]) for word in below]]
    for height in range(1, max(tree.heights) + 1):
        nodes = {}
        for place, word in enumerate(below):
            head = tree.parents[word]
            nodes.setdefault(head if head >= 0 and tree.heights[head] == height else word, []).append(place)
        arcs.append(list(nodes.items()))
        below = list(nodes)
    return [words, levels, [], arcs, [int(item.plural)], item.attractors]


@contextmanager
def serving(files, faults=()):
    """Gives an address and the list of requests. ``faults`` spoil the first replies, one each."""
    requests, faults = [], list(faults)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Range"]))
            fault, content = faults.pop(0) if faults else None, files.get(self.path[1:])
            if content is None or fault == "busy":
                return self.send_error(404 if content is None else 503)
            start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and fault != "no ranges" else 0
            content = content[start:]
            self.send_response(206 if start else 200)
            if fault != "cut without a length":
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            half = len(content) // 2
            if fault == "corrupt":
                content = content[:half] + bytes([content[half] ^ 1]) + content[half + 1 :]
            elif fault == "a web page":
                content = b"<html>".ljust(len(content))
            self.wfile.write(content[:half] if str(fault).startswith("cut") else content)
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
