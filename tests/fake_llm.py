"""A stand-in model server on loopback, and the replies that the three services document."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HAM, SPAM, PHISHING, SCAM, MALWARE = "ABCDE"


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def _steps(chances):
    top = [
        {"token": token, "logprob": math.log(chance), "bytes": list(token.encode())}
        for token, chance in chances.items()
    ]
    return [{**top[0], "top_logprobs": top}]


def ollama(chances=None, text="A"):
    reply = {"model": "m", "message": {"role": "assistant", "content": text}, "done": True}
    return reply | ({"logprobs": _steps(chances)} if chances else {})


def openai(chances=None, text="A", refusal=None):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, "refusal": refusal},
        "logprobs": {"content": _steps(chances), "refusal": None} if chances else None,
        "finish_reason": "stop",
    }
    return {"id": "c1", "object": "chat.completion", "model": "m", "choices": [choice]}


def anthropic(*blocks, stop_reason="end_turn"):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    reply = {"id": "m1", "type": "message", "role": "assistant", "model": "m"}
    return reply | {"content": content, "stop_reason": stop_reason}


def written(verdict, confidence=1):
    return json.dumps({"verdict": verdict, "confidence": confidence})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(Request(self.path, headers, body))
        server.arrived.release()
        server.gate.wait()
        with suppress(OSError):
            if callable(server.reply):
                server.reply(self.wfile)
                return
            data = json.dumps(server.reply).encode()
            self.send_response(server.status)
            for name, value in {"Content-Length": len(data), **server.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(tls=None):
    """`reply` is JSON, or a function that writes raw bytes. Replies wait while `gate` is clear."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.requests, server.status, server.headers = [], 200, {}
        server.reply = ollama({SPAM: 1})
        server.arrived, server.gate = threading.Semaphore(0), threading.Event()
        server.gate.set()
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.gate.set()
            server.shutdown()
