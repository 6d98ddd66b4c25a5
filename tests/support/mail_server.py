"""A mail server on a loopback port, which keeps what it is sent."""

import base64
import email
import email.policy
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer


class MailServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls, self.password, self.unknown = tls, "hush-hush", "nobody@example.com"
        self.messages, self.connections = [], 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def url(self, to="ada@example.com", password=None):
        login = f"{'mailtos' if self.tls else 'mailto'}://robot:{password or self.password}"
        return f"{login}@127.0.0.1:{self.server_address[1]}?from=pastview@example.com&to={to}"

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        self.answer("220 ready")
        while line := self.rfile.readline().decode():
            command = line[:4].upper()
            if command == "EHLO":
                self.answer("250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN")
            elif command == "STAR":
                self.answer("220 go on")
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                self.setup()
            elif command == "AUTH":
                password = base64.b64decode(line.split()[2]).decode().rpartition("\0")[2]
                self.answer("235 welcome" if password == self.server.password else f"535 {password} is wrong")
            elif command == "DATA":
                self.answer("354 go on")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.messages.append(email.message_from_bytes(content, policy=email.policy.default))
                self.answer("250 kept")
            else:
                self.answer("550 unknown" if self.server.unknown in line else "250 ok")

    def answer(self, text):
        self.wfile.write(f"{text}\r\n".encode())
