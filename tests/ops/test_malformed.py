"""Requests to the admin port that are not valid HTTP."""

import socket

SIGN_IN = b"POST /console/sign-in HTTP/1.1\r\nHost: x\r\nFkshard-Console: none\r\n"


def test_malformed_requests_are_refused_and_nothing_of_them_is_logged(make_host):
    host = make_host(workers=1).start()
    token = (host.data / "admin.token").read_text().strip().encode()
    address = "127.0.0.1", int(host.settings["admin_port"])
    for request in (
        b"GET /api/status HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\r\n\r\n",
        b"GET /api/status HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s" + b"x" * 9000 + b"\r\n\r\n",
        b"GET /%s HTTP/9\r\n\r\n",
        b"GET http://[%s/ HTTP/1.1\r\nHost: x\r\n\r\n",
        b"GET http://x:%s/ HTTP/1.1\r\nHost: x\r\n\r\n",
        SIGN_IN + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(token) + b"%s",
        SIGN_IN + b"Transfer-Encoding: chunked\r\n\r\nz%s\r\n",
    ):
        with socket.create_connection(address, timeout=10) as visitor:
            visitor.sendall(request % token)
            assert visitor.recv(12)[9:] == b"400", request
    with socket.create_connection(address, timeout=10) as visitor:
        visitor.sendall(SIGN_IN + b"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n")
        assert visitor.recv(99).startswith(b"HTTP/1.1 100")
    assert host.get("/healthz")[0] == 200
    assert host.stop() == 0
    assert token.decode() not in host.log
    assert "Traceback" not in host.log
