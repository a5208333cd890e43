"""Servers on loopback: the real `transformers serve`, and a mock that can misbehave."""

import json
import random
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import psutil

WORDS = ["good", "bad", "quiet", "river", "storm", "child", "harvest", "sailor", "farm", "paints"]


class Real:
    def __init__(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def start(self):
        command = [
            sys.executable,
            "-m",
            "transformers.cli.transformers",
            "serve",
            "--device",
            "cpu",
        ]
        self.process = psutil.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(self.port)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while self.process.poll() is None:
            with suppress(httpx2.TransportError):
                return httpx2.get(f"http://127.0.0.1:{self.port}/health").raise_for_status()
            time.sleep(0.1)
        raise AssertionError("The server did not start.")

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                process.kill()
        self.process.wait()


class Mock(ThreadingHTTPServer):
    """It says eight words and a full stop, then more. `faults` are met by the next requests."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.heeds, self.rejects, self.key = {"temperature", "top_p", "top_k"}, set(), None
        self.only_model = None  # If set, this one answers, whatever name is asked for.
        self.extras = {}  # Fields of every chunk.
        self.is_tgi = False
        self.requests, self.faults, self.together = [], [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        pass  # A client hangs up at the sentence's end.


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"id": self.server.only_model}]}).encode())

    def do_POST(self):
        mock, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        given = self.headers["authorization"]
        mock.requests.append(body | {"authorization": given})
        fault = mock.faults.pop(0) if mock.faults else None
        if mock.key and given != f"Bearer {mock.key}":
            fault = 401
        if mock.rejects & body.keys():
            fault = 400
        if mock.together:
            mock.together.wait(20)
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("content-type", "text/html" if fault == "page" else "text/event-stream")
        self.end_headers()
        if isinstance(fault, int):
            self.wfile.write(f"No good: {given}".encode())
            return
        if mock.is_tgi and body.get("top_p") == 1:
            self._send({"error": "top_p must be below 1", "error_type": "validation"})
            return
        heeded = {name: body.get(name) for name in mock.heeds}
        greedy = not heeded.get("temperature") or heeded.get("top_k") == 1
        seed = 0 if greedy or (heeded.get("top_p") or 1) < 0.01 else body["seed"]
        rng = random.Random(f"{mock.only_model or body['model']} {seed}")
        pieces = [f" {word}" for word in rng.choices(WORDS, k=8)] + [".", " More", " words"]
        for piece in pieces[: 3 if fault else body["max_tokens"]]:
            self._send({"choices": [{"text": piece, "finish_reason": None}]})
        if fault == "error":
            self._send({"error": {"message": "out of memory"}})
        elif fault != "cut":
            ending = fault or ("eos_token" if mock.is_tgi else "length")
            self._send({"choices": [{"text": "", "finish_reason": ending}]})

    def _send(self, chunk):
        self.wfile.write(f"data: {json.dumps(chunk | self.server.extras)}\n\n".encode())
